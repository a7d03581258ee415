"""Runs a user's line or script in bash, so that status 0 means that all its work was done.

A script that succeeds here does what `bash -ec` does with it, and its background jobs are waited
for. It fails in three more cases: a command before the end of a pipe fails, a command in front of
`&&` or `||` crashes (but for `|| true`), or a background job fails.

`set -o pipefail` would be shorter, but it takes the SIGPIPE of `yes | head` for a failure, and so
skips the second command of `yes | ./setup && ./solver`.

Reference: rules, Scripts
`build`, and `run` with `shell: true`, stop at the first failure, as under `bash -e`. Factors are
quoted for you, and background jobs are waited for.

- `./solver | tee log` fails if either command fails, but SIGPIPE is no failure.
- `./solver &` fails if the solver does, unless SIGTERM, SIGINT or SIGHUP ended it.
- `./solver || echo failed` still fails if the solver crashes, as by SIGSEGV.
- `./optional || true` always succeeds, and `set +e` lets the following lines fail.
"""

import re
import shlex
from collections.abc import Iterator, Sequence

# Bash gives 128 + N for a death by signal N. The crashes are ILL, ABRT, BUS, FPE, KILL and SEGV.
# 141 is PIPE. 129, 130 and 143 are HUP, INT and TERM, with which a script ends its own monitor.
# `_jf_step` judges each command once it has ended. Its last argument keeps `$_` as it was.
# A process substitution sets `$!` too, but is no job, and may last as long as the shell.
_CHECKS = r"""
_jf_pipe() {
  _jf_status=0
  [[ ${!#} == 0 ]] || return 0
  while (( $# > 1 )); do [[ $1 == 0 || $1 == 141 ]] || _jf_status=$1; shift; done
}
_jf_note() {
  [[ $_jf_has_jobs && ${!-} != "$_jf_job" ]] || return 0
  _jf_job=$!
  if [[ $(jobs -l) == *" $! "* ]] || ! kill -0 $!; then _jf_jobs[$!]=$!; fi
}
_jf_step() {
  if [[ $BASHPID != "$_jf_shell" ]]; then
    _jf_shell=$BASHPID _jf_jobs=() _jf_job=${!-}
    trap '{ _jf_exit $? "${PIPESTATUS[@]}"; } 2>/dev/null' EXIT
  fi
  _jf_note
  [[ $1 != 0 && $- == *e* && ! -f ${BASH_SOURCE[1]-} && ${FUNCNAME[1]-} != _jf_* ]] || return 0
  case ${1##* } in 132|134|135|136|137|139)
    [[ $BASH_COMMAND == true || $BASH_COMMAND == : ]] || exit "${1##* }";;
  esac
  local IFS=' '
  _jf_pipe $1
  (( _jf_status == 0 )) || exit "$_jf_status"
}
_jf_wait() {
  local job failed=0
  for job in ${_jf_jobs[@]+"${_jf_jobs[@]}"}; do
    builtin wait "$job" || case $? in 129|130|141|143) ;; *) failed=$?;; esac
  done
  _jf_jobs=()
  return "$failed"
}
_jf_exit() {
  (( $1 == 0 )) || exit "$1"
  shift
  _jf_pipe "$@"
  (( _jf_status == 0 )) || exit "$_jf_status"
  _jf_note
  _jf_wait || exit $?
}
_jf_end() { return $?; }
wait() {
  local job
  (( $# )) || { _jf_wait; return; }
  for job; do [[ $job == *[!0-9]* ]] || unset "_jf_jobs[job]"; done
  builtin wait "$@"
}
_jf_has_jobs=$1 _jf_script=$2 _jf_shell=
set -T --
trap '{ _jf_step "${PIPESTATUS[*]}" "$_"; } 2>/dev/null' DEBUG
trap '{ _jf_step "${PIPESTATUS[*]}" "$_"; } 2>/dev/null' RETURN
eval "$_jf_script"$'\n\n_jf_end'
"""
# Bash forgets how the commands of a background pipe ended, unless a subshell runs the pipe.
_IN_SUBSHELL = " && _jf_end "
_TOKEN = re.compile(
    r"""
    \\. | '[^']*' | "(?:\\.|[^"\\])*" | (?<![^\s;&|(])\#[^\n]* | \(\(.*?\)\) | \$\{[^}]*\}
    | <<< | <<-?[ \t]*\\?['"]?(?P<end>[\w.-]+).*?\n\t*(?P=end)(?=\n|\Z)
    | [<>]& | &> | >\| | ;;?&
    | (?P<operator> && | \|\| | \|&?\s* | [&;\n] )
    """,
    re.VERBOSE | re.DOTALL,
)


def argv(script: str) -> list[str]:
    """The command that runs `script`. The script is its last word."""
    if "|" not in script and "&" not in script:
        return ["bash", "-ec", script]
    jobs = list(_background_jobs(script))
    if not re.search(r"\bkill\b", script):  # which needs `$!` to be the pipe's last command
        for place in reversed([place for place, is_pipe in jobs if is_pipe]):
            script = script[:place] + _IN_SUBSHELL + script[place:]
    return ["bash", "-ec", _CHECKS, "bash", "jobs" if jobs else "", script]


def script_of(words: Sequence[str]) -> str | None:
    """The script from which `argv` made these words, or None if it did not make them."""
    if list(words[:2]) == ["bash", "-ec"] and (len(words) == 3 or _CHECKS in words[2:3]):
        return words[-1].replace(_IN_SUBSHELL, "")
    return None


def to_paste(script: str) -> str:
    """A short command line that does the same work as `argv(script)`."""
    if any(_background_jobs(script)) and not re.search(r"\bwait\s*\Z", script):
        script = script.rstrip("\n") + "\nfor job in $(jobs -p); do wait $job; done"
    return shlex.join(["bash", "-ec", script])


def _background_jobs(script: str) -> Iterator[tuple[int, bool]]:
    """The place of each `&` that starts a job, and whether that job ends in a pipe."""
    is_pipe = False
    for token in _TOKEN.finditer(script):
        if operator := token["operator"]:
            if operator == "&":
                yield token.start(), is_pipe
            is_pipe = operator.startswith("|") and operator != "||"
