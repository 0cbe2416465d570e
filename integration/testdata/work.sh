#!/bin/sh
# Does ordinary work with real programs, each job in a new directory under ./work, and with no network.
# It prints "works: JOB", "fails: JOB" with the output, or "skips: JOB" with the program that is absent.
exec </dev/null
export GIT_CONFIG_NOSYSTEM=1 GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.com
export npm_config_update_notifier=false npm_config_offline=true npm_config_audit=false UV_OFFLINE=1 UV_PYTHON_DOWNLOADS=never DO_NOT_TRACK=1

# job NAME PROGRAM... runs the function NAME.
job() {
  name=$1
  shift
  for program; do
    command -v "$program" >/dev/null || { echo "skips: $name, as $program is absent"; return; }
  done
  rm -rf "work/$name" && mkdir -p "work/$name"
  (set -e; cd "work/$name"; "$name") >"work/$name.log" 2>&1
  # shellcheck disable=SC2181 # a condition would turn set -e off
  if [ $? = 0 ]; then echo "works: $name"; else echo "fails: $name"; sed 's/^/    /' "work/$name.log"; fi
}

node_package() {
  mkdir package
  echo '{"name": "hello", "version": "1.0.0", "bin": {"hello": "hello.js"}}' >package/package.json
  printf '#!/usr/bin/env node\nconsole.log("hello")\n' >package/hello.js
  chmod +x package/hello.js
  tar czf hello.tgz package
  echo '{"name": "app", "scripts": {"test": "hello"}}' >package.json
}

npm_install() { node_package; npm install ./hello.tgz; npm test | grep -x hello; }
npx_run() { node_package; npx --yes --package ./hello.tgz hello | grep -x hello; }
pnpm_install() { node_package; pnpm add ./hello.tgz; pnpm test | grep -x hello; pnpm store path | grep "^$HOME/"; }
pnpm_dlx() { node_package; pnpm dlx "$PWD/hello.tgz" | grep -x hello; }
bunx_run() { node_package; bun x --package "hello@file:$PWD/hello.tgz" hello | grep -x hello; }
tsx_run() { echo 'const n: number = 42; console.log(`${n}`)' >a.ts; tsx a.ts | grep -x 42; }

wheel=hello-1.0-py3-none-any.whl
python_package() {
  info=hello-1.0.dist-info
  mkdir $info
  echo 'def main(): print("hello")' >hello.py
  printf 'Metadata-Version: 2.1\nName: hello\nVersion: 1.0\n' >$info/METADATA
  printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >$info/WHEEL
  printf '[console_scripts]\nhello = hello:main\n' >$info/entry_points.txt
  : >$info/RECORD
  python3 -m zipfile -c $wheel hello.py $info
  rm -r hello.py $info
}

uv_add() { python_package; uv init --bare --name app; uv add ./$wheel; uv run hello | grep -x hello; }
uvx_run() { python_package; uv tool run --from ./$wheel hello | grep -x hello; }

cargo_run() {
  cargo new --lib dep
  cargo new app
  echo 'dep = { path = "../dep" }' >>app/Cargo.toml
  cd app
  cargo run --offline | grep Hello
}

multiprocessing() {
  cat >pool.py <<'END'
import multiprocessing
if __name__ == "__main__":
    with multiprocessing.Manager() as manager:
        assert manager.list([1])[0] == 1
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
END
  python3 pool.py
}

spawn_what_was_written() {
  python3 - <<'END'
import os
for i in range(300):
    name = f"./program{i}"
    fd = os.open(name, os.O_CREAT | os.O_WRONLY, 0o755)
    os.write(fd, b"#!/bin/sh\n")
    os.close(fd)
    assert os.waitpid(os.posix_spawn(name, [name], {}), 0)[1] == 0
END
}

mkdir_among_signals() {
  python3 - <<'END'
import os, signal, subprocess
signal.signal(signal.SIGCHLD, lambda *_: None)
sender = subprocess.Popen(["sh", "-c", "while kill -CHLD $PPID; do :; done"])
try:
    for i in range(2000):
        os.mkdir(str(i))
finally:
    sender.kill()
END
}

open_without_descriptors() {
  echo kept >file
  python3 - <<'END'
import errno, os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
try:
    os.open("file", os.O_CREAT | os.O_WRONLY | os.O_TRUNC)
    os._exit(1)
except OSError as error:
    assert error.errno == errno.EMFILE
END
  grep kept file
}

repository() { git init -q -b main; echo one >file; git add .; git commit -qm one; }

git_branches() {
  repository
  git switch -c other
  echo two >new; git add new; git commit -m two
  git switch main
  echo three >file; git commit -am three
  git merge --no-edit other
  echo four >file; git stash; grep three file; git stash pop; grep four file
}

pre_commit() {
  echo 'repos: [{repo: local, hooks: [{id: a, name: a, entry: touch checked, language: system}]}]' >.pre-commit-config.yaml
  repository
  pre-commit install
  echo two >file; git commit -am two
  test -e checked
}

job npm_install npm
job npx_run npx
job pnpm_install pnpm
job pnpm_dlx pnpm
job bunx_run bun node
job tsx_run tsx
job uv_add uv python3
job uvx_run uv python3
job cargo_run cargo cc
job multiprocessing python3
job spawn_what_was_written python3
job mkdir_among_signals python3
job open_without_descriptors python3
job git_branches git
job pre_commit pre-commit git
echo tried
