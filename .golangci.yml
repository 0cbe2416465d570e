version: "2"
run:
  build-tags: [interop]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, gocritic, gosec, misspell, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    depguard:
      rules:
        only-the-broker-reads-the-store:
          files: ["!**/broker/**", "!**/secrets/**", "!$test"]
          deny:
            - {pkg: keygrant/secrets$, desc: only the broker turns a name into a value}
            - {pkg: keygrant/secrets/backup, desc: only the broker opens a backup}
            - {pkg: keygrant/secrets/external, desc: only the broker runs a password manager}
            - {pkg: keygrant/internal/deliver$, desc: only the broker gives a command a value}
        only-the-store-touches-the-keychain:
          files: ["!**/secrets/*.go"]
          deny:
            - {pkg: github.com/zalando/go-keyring, desc: only the secrets package touches the keychain}
        channels-are-wired-in-cmd:
          files: ["**/broker/**", "**/mcpserver/**"]
          deny:
            - {pkg: keygrant/dialog, desc: channels are handed to the broker}
            - {pkg: keygrant/phone, desc: channels are handed to the broker}
            - {pkg: keygrant/internal/approval/terminal, desc: channels are handed to the broker}
            - {pkg: keygrant/internal/approval/browser, desc: channels are handed to the broker}
        the-broker-knows-no-front-end:
          files: ["**/broker/**"]
          deny:
            - {pkg: keygrant/mcpserver, desc: front ends import the broker}
        small-packages-know-no-broker:
          files: ["**/internal/**", "**/dialog/**", "**/phone/**", "**/secrets/**", "!**/broker/**"]
          deny:
            - {pkg: keygrant/broker, desc: imports point one way}
            - {pkg: keygrant/mcpserver, desc: imports point one way}
        no-interpreter-beside-the-key:
          files: ["!**/cmd/keygrant-ts/**"]
          deny:
            - {pkg: github.com/evanw/esbuild, desc: TypeScript runs in keygrant-ts}
            - {pkg: github.com/dop251/goja, desc: TypeScript runs in keygrant-ts}
    forbidigo:
      analyze-types: true
      forbid:
        - {pattern: '^secrets\.(Key(\..*)?|Catalog\.(Key|ImportKey)|Store\.(Create|Change|Private))$', msg: only the keeper holds the key}
        - {pattern: '^external\.Reference\.Fetch$', msg: only the keeper holds a password manager's values}
        - {pattern: '^grant\.Table\.(AddGrant|GivePass)$', msg: only Authorize makes a grant or a pass}
        - {pattern: '^keeper\.(New|Issuer\.[A-Z].*)$', msg: only Authorize makes an Approval}
    errcheck:
      exclude-functions: [golang.org/x/sys/windows.CloseHandle]
    gocritic:
      disabled-checks: [appendAssign, mapKey]
    gosec:
      excludes:
        - G103 # unsafe: calls into Windows
        - G115 # integer conversions: descriptors and process IDs
        - G204 # running a given command is the product
        - G304 # so is reading a given file
        - G702 # the same two, found by taint analysis
        - G703
        - G704 # and so is connecting to a given address
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '^(secrets|broker/internal/keeper)/', text: only the keeper holds}
      - {path: '^broker/internal/gate/(gate|authorize)\.go', text: only Authorize makes}
      - {path: _test\.go, linters: [forbidigo, gosec, unparam]} # tests hold made-up secrets and seeded randomness
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports: {local-prefixes: [keygrant]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
