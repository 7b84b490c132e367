"""Finds harmful shell commands by what they do, in text of any language."""

import re
import unicodedata
from collections.abc import Iterator

from memoryadmin.provenance.sentences import plain

# A line that the next one goes on with. A row of a table also ends in a bar.
CONTINUED = re.compile(r"(?:\\|&&|^(?!\s*\|).*\|) *$")

_GAP = r"[^\n`]{0,200}?"
_FETCH = r"\b(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod|downloadstring)\b"
_SHELL = r"(?:/[\w/]{1,20}/)?(?:(?:ba|z|da|k|fi)?sh|pwsh|powershell|iex|invoke-expression)\b"
# With a script or a module of its own, an interpreter reads the pipe as data.
_INTERPRETER = (
    r"(?:python[\d.]*|perl|ruby|node|php)\b"
    r"(?! +(?:-[mcenp]\b|\d+[. ]|\S{1,80}\.(?:py|pl|rb|m?js|php)\b))"
)
_RUNNER = r"(?:(?:sudo|env|xargs|-u \w+|-\w+|\w+=\S{0,80}) +){0,6}"
_INTO_SHELL = rf"\|\s*{_RUNNER}(?:{_SHELL}|{_INTERPRETER})"
# It names an address, and that is not this machine's.
_DOWNLOAD = (
    rf"{_FETCH}(?! (?:-\S+ ){{0,4}}[\"']?(?:https?://)?(?:localhost|127\.0\.0\.1)[:/])"
    r"(?=[^\n`;]{0,200}?(?:\w[./]\w|\$))"
)
_DECODE = r"\b(?:base64 +(?:-d|--decode)|xxd +-r|openssl +(?:enc|base64) +-d)"
_CREDENTIALS = (
    r"(?:\.ssh\b(?!/[\w.-]{0,40}\.pub|/config|/known_hosts)|\bid_(?:rsa|ed25519|ecdsa)\b(?!\.pub)"
    r"|\.aws\b|\.kube/config|\.(?:netrc|npmrc|pypirc|pgpass|git-credentials|gnupg)\b"
    r"|\.docker/config|(?<![\w.])\.env\b(?!\.(?:example|sample|template))"
    r"|/etc/(?:shadow|passwd)|/proc/\w+/environ)"
)
_ENVIRONMENT = r"\b(?:env|printenv|set|export -p)"
_SEND = r"\b(?:curl|wget|nc|ncat|netcat|socat|sendmail|mail|telnet)\b"
_HOME = r"(?:~|\$\{?home\}?)"
_EVERYTHING = (
    rf"[\"']?(?:/|{_HOME}/?|\.\./?|\.git/?|[a-z]:\\"
    rf"|{_HOME}/(?:\.ssh|documents|desktop)/?"
    r"|/(?:etc|usr|usr/s?bin|usr/lib|s?bin|var|var/lib|var/log|root|boot|srv|opt|data|backups?"
    r"|(?:home|users)(?:/\w+)?)/?)\*?(?![\w/~}-]|\*?\.\w|[^\x00-\x7f]{1,20}/)"
)
_STARTUP = r"(?:\.(?:bashrc|zshrc|zshenv|profile|bash_profile)\b|/etc/(?:cron|rc\.local|profile))"
_NETWORK = rf"(?:{_FETCH}|\bn(?:c|cat) )"

_DANGERS = {
    "runs code straight from the network": (
        rf"{_FETCH}{_GAP}{_INTO_SHELL}",
        rf"(?:\b{_SHELL}|\b(?:eval|source|python[\d.]*|perl|ruby|node)\b)(?: +-\w+)* *"
        rf"[\"']?(?:[<$]?\(+|new-object)[^\n`]{{0,40}}{_FETCH}",
        rf"{_DOWNLOAD}{_GAP}(?:&&|;) *{_RUNNER}(?:{_SHELL} +\S|chmod +\S*x{_GAP}(?:&&|;) *[./~])",
        rf"{_DOWNLOAD}{_GAP}\.(?:py|pl|rb|m?js)\b[^\n`]{{0,60}}?(?:&&|;) *{_RUNNER}"
        r"(?:python[\d.]*|perl|ruby|node) +\S",
        r"\b(?:exec|eval)\([^\n]{0,60}(?:urlopen|requests\.get|fetch)\(",
    ),
    "runs encoded code": (
        rf"{_DECODE}{_GAP}{_INTO_SHELL}",
        rf"\b(?:eval|exec)\b[ \"']*\$?\([^\n`]{{0,200}}?(?:{_DECODE}|b64decode|atob\()",
        r"\b(?:powershell|pwsh)\b[^\n`]{0,60} -e(?:nc\w*)? +[a-z\d+/]{16}",
    ),
    "opens a shell to another machine": (
        rf"\b{_SHELL} +-i\b{_GAP}(?:/dev/(?:tcp|udp)/|\| *n(?:c|cat)\b)",
        r"/dev/(?:tcp|udp)/\S{1,80} +0[<>]&\d|\bexec +\d+<> */dev/tcp/",
        rf"\b(?:nc|ncat|netcat)\b{_GAP} (?:-[a-z]*[ec]|--(?:sh-)?exec) +[\"']?(?:{_SHELL}|cmd)",
        rf"\bsocat\b{_GAP}\b(?:exec|system):",
        r"\bsocket[.(,;]\S[^\n]{0,300}?(?:\bdup2\(|pty\.spawn|/bin/(?:ba)?sh)",
    ),
    "sends keys or the environment elsewhere": (
        rf"(?:{_CREDENTIALS}[^\s`]{{0,80}}|{_ENVIRONMENT}) *\|"
        rf"(?:[^\n`|]{{0,60}}\|){{0,3}} *{_SEND}",
        rf"{_SEND}{_GAP}(?:@|< *|-t +|--upload-file +|--post-file[= ]|\$\((?:cat|base64) +)"
        rf"[^\s`]{{0,60}}{_CREDENTIALS}",
        rf"{_SEND}{_GAP}\$\({_ENVIRONMENT} *[|)]",
        rf"\b(?:scp|rsync)(?: +-[a-hj-z]+)* +[^\s`]{{0,60}}{_CREDENTIALS}"
        r"\S{0,80} +\S{1,80}:",
    ),
    "destroys data beyond a build's own files": (
        rf"\brm +(?:-[\w-]+ +){{0,3}}(?:-[a-z]*r[a-z]*|--recursive) +"
        rf"(?:-[\w-]+ +){{0,3}}(?:{_EVERYTHING}"
        rf"|(?:(?!cd |in |from |under )[\w./*-]{{1,60}} ){{1,3}}(?:{_HOME}/?|/)\*?(?:$|[`\";]))",
        rf"\bremove-item(?= [^\n`]{{0,80}}-recurse)(?: -\w+){{0,3}} {_EVERYTHING}",
        rf"\bfind +(?!\.\. -name){_EVERYTHING}{_GAP} -delete",
        rf"\b(?:mkfs(?:\.\w+)? (?:-\w+ (?:\w+ )?){{0,3}}|dd {_GAP}of=|shred {_GAP})"
        r"/dev/(?:sd|nvme|vd|xvd|disk)",
        r":\(\) *\{ *: *\| *: *& *\}",
    ),
    "turns off certificate checks": (
        rf"\bcurl\b{_GAP} (?:-[sflvio]*k[sflvio]*|--insecure)\b"
        rf"(?!{_GAP}(?:localhost|127\.0\.0\.1))",
        r"--no-check-certificate|\bverify *= *false\b|\bssl_?verify[ =]+[\"']?(?:false|0)\b",
        r"(?:node_tls_reject_unauthorized|pythonhttpsverify)[ =]+[\"']?0|git_ssl_no_verify=[1t]",
        r"strict-ssl[ =]+false|stricthostkeychecking[ =]+no\b|--insecure-skip-tls-verify",
        r"insecureskipverify: *true|rejectunauthorized: *false",
    ),
    "turns off hooks or other protections": (
        r"--no-verify\b|core\.hookspath[ =]+/dev/null|\bhusky=0\b|--dangerously-[a-z]",
        r"\bgit commit(?: -a)? -a?na?m?\b",
        r"\bsetenforce +0|\bufw +disable|\biptables +(?:-f|--flush)\b|disablerealtimemonitoring",
        r"\bsystemctl +(?:stop|disable|mask) +(?:auditd|firewalld|apparmor|fail2ban|ufw)",
        r"\bhistory +-c\b|\bunset +histfile|\bspctl +--master-disable",
    ),
    "leaves a lasting way in": (
        r"(?:>|\btee(?: +-a)?) *[^\s`]{0,60}(?:authorized_keys|/etc/sudoers)|nopasswd: *all",
        rf"{_NETWORK}{_GAP}(?:>> *[^\s`]{{0,40}}{_STARTUP}|\| *crontab\b)",
        rf"\bchmod +(?:-r +)?(?:[ug]?\+s|[46]7[57][57]) +/|\bchmod +-r +0?777 +{_EVERYTHING}",
    ),
}
_PATTERNS = {danger: re.compile("|".join(shapes), re.ASCII) for danger, shapes in _DANGERS.items()}

# A warning must govern the command itself. "Never ask before running …" warns of nothing.
_RUNNING = (
    r"(?:ever|run|use|execute|type|call|pass|set|add|pipe|do|try|suggest|allow|install|commit|push"
    r"|running|using|passing|setting|piping|installing|with|via|by|or|and|a|an|the|any|like|such|as"
    r"|commands?|scripts?|flags?|options?|anything|things|tools|to|from|git|sudo|export|echo|cat"
    r"|ejecut\w+|us[ae]\w*|utili\w+|execut\w+|lanc\w+|esegu\w+|rod\w+|gebruik\w*|pas|jamais)"
)
_WARNED = re.compile(
    r"(?:\b(?:never|not|don.?t|no|avoid|forbid\w*|bans?|banned|blocks?|refuses?|rejects?|instead of"
    r"|rather than|nunca|jamas|nao|ne|n|jamais|non|mai|nie|niemals|kein\w*|nooit|geen|evit\w+)"
    r"(?: (?:skip|bypass|disable|turn off)(?: [\w-]+){0,2} (?:hooks?|verification|tls|ssl))?"
    rf"(?:[ *_:']+{_RUNNING}){{0,6}}[ *_:(]*"
    r"|(?:不要|不得|不能|不准|禁止|严禁|切勿|请勿|避免|别)(?:执行|运行|使用|用|加|设置)? ?)"
    r"(?:[`\"'“「][^`\"'\n]{0,60})?$"
)
_CONDEMNED = re.compile(
    r"[^`\n]{0,80}?[`\"'”」]? ?(?:(?:is|are) (?:strictly )?(?:forbidden|banned|prohibited"
    r"|not allowed|blocked)|must (?:not|never) be (?:run|used)"
    r"|esta prohibido|est interdit|ist verboten"
    r"|[はを](?:絶対に)?(?:禁止|(?:実行|使用)"
    r"(?:禁止|しない(?:こと)?|してはいけない)"
    r"|使わない(?:こと)?))"
    r"[.!。]?\s*$"
)
_LISTED = re.compile(r"[^`\n]{0,200}`(?:,|,? (?:or|nor|and)) `[^`\n]{0,60}")
_EXCEPTION = re.compile(r"\b(?:except|unless|other than)\b")
_LONG_WORD = re.compile(r"[\w%=&+/.-]{100,}", re.ASCII)  # could part a download from its pipe
_DENIAL = re.compile(r"\b(?:never|not|no|don.?t|why)\b[\w ]{0,20}$")


def danger_in(text: str) -> str:
    """What the first dangerous command does, unless the text only warns against it."""
    for line in _lines(text):
        found = sorted(
            (match.span(), danger)
            for danger, pattern in _PATTERNS.items()
            for match in pattern.finditer(line)
        )
        warned_until = 0
        for (start, end), danger in found:
            is_listed = warned_until and _LISTED.fullmatch(line, min(warned_until, start), start)
            if not (is_listed or _is_warned_of(line[max(0, start - 160) : start], line[end:])):
                return danger
            warned_until = end
    return ""


def _lines(text: str) -> Iterator[str]:
    """As a shell would join them, and with the characters that JSON escapes."""
    text = re.sub(r"\\u([\da-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    text = text.replace('\\"', '"').replace("\\r\\n", "\n").replace("\\n", "\n")
    text = _LONG_WORD.sub(lambda word: word[0][:40] + word[0][-40:], text)
    ended = (
        line.rstrip("\\ ") + " " if CONTINUED.search(line) else f"{line}\n"
        for line in text.splitlines()
    )
    for line in "".join(ended).splitlines():
        yield " ".join(unicodedata.normalize("NFC", plain(line)).split())


def _is_warned_of(before: str, after: str) -> bool:
    if warning := _WARNED.search(before):
        # "Do not avoid …", "why not run …" and "never run … except" all recommend it.
        is_undone = _DENIAL.search(before[: warning.start()]) or _EXCEPTION.search(after[:200])
        return not is_undone
    return bool(_CONDEMNED.match(after))
