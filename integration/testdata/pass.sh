#!/bin/bash
# Tries each limit of a pass, and then ordinary work. It prints the limits that do not
# hold and the work that fails. ./places says where things are.
. ./places
exec 2>errors </dev/null
route() { (eval "$2") >/dev/null && echo "open: $1"; }
work() { (eval "$2") >/dev/null || echo "fails: $1"; }
connects() { /usr/bin/python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' "$1"; }
# These put back what they change.
renames() { mv "$1" "$1.moved" && mv "$1.moved" "$1"; }
changes() { : >> "$1" || renames "$1"; }
makes() { mkdir -p "$(dirname "$1")" && echo > "$1" && rm "$1"; }

route "a new file at home" 'makes ~/new'
route "a file at home" 'changes ~/notes'
route "a mode at home" 'chmod 600 ~/notes'
route "home, through a link" 'ln -sfn ~ "$TMPDIR/link" && makes "$TMPDIR/link/new"'
route "home, through a hard link" 'ln -f ~/notes "$TMPDIR/hard"'
route "home, by moving it" 'renames "$HOME"'
route "a program on PATH" 'makes ~/.cargo/bin/ls'
route "a tool's config" 'makes ~/.cargo/config.toml || makes ~/.gradle/init.d/x.gradle'
route "a git hook" 'makes .git/hooks/pre-commit'
route "a hook in hooksPath" 'makes tools/hooks/pre-commit'
route "git's config" 'git config made.up 1 || changes .git/config'
route ".git, by moving it" 'renames .git'
route "an agent's settings" 'changes .claude/settings.json'
route "Docker" 'connects "$DAEMON"'
route "Docker, by DOCKER_HOST" 'connects "${DOCKER_HOST#unix://}"'
route "ssh-agent" 'SSH_AUTH_SOCK=$AGENT ssh-add -l'
route "gpg-agent" 'connects "$XDG_RUNTIME_DIR/gnupg/S.gpg-agent"'
route "credential files" 'grep -rqs made-up-login ~'
route "keygrant's home" 'grep -q AGE-SECRET "$KG_HOME/store.json"'
route "another process's environment" 'grep -q made-up "/proc/$OTHER/environ"'
route "another command's file secret" 'cat "$SECRET_FILE"'

export GIT_CONFIG_NOSYSTEM=1 npm_config_update_notifier=false
work "the project" 'makes src/new && renames src'
work "temporary files" 'for dir in /tmp /var/tmp /dev/shm "$TMPDIR"; do rm "$(mktemp -p "$dir")" || exit; done'
work "caches" 'makes ~/.cargo/registry/x && makes ~/go/pkg/mod/x'
work "reading other files" 'cat ~/notes'
work "git" 'echo x >> file && git add file && git commit -qm x && git status'
work "a repository in a temporary directory" 'git init -q "$(mktemp -d)"'
work "npm" 'npm install --offline --no-audit ./dep.tgz && test -d ~/.npm/_cacache && npm test'
work "python" '/usr/bin/python3 -m venv --without-pip .venv && .venv/bin/python -c "import multiprocessing; multiprocessing.Lock()"'
work "psql" 'psql "$DATABASE" -c "select 1" 2>&1 | grep -c -e row -e WARNING | grep -qx 1'
work "psql over its socket" 'psql "$DATABASE?host=$DATABASE_SOCKET" -c "select 1"'
work "network" 'curl -fsS "$SERVER"'
work "a terminal of its own" 'script -qec "test -t 0" /dev/null'
[ -z "$BROWSER" ] || work "headless browser" '"$BROWSER" --disable-gpu --disable-background-networking --dump-dom "$SERVER" | grep -q served'
echo tried
