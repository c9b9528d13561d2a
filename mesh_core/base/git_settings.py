"""Which of a repository's own settings the mesh's git is given. Pure.

An agent may have written them, so only those listed here are kept. None of them names a program.
"""

import re

from mesh_core.base.errors import MeshError

Settings = list[tuple[str, str]]  # in order, by key as git prints it

_FORMAT = r"core\.repositoryformatversion|extensions\.(objectformat|compatobjectformat|refstorage)"
_ALLOWED = (
    _FORMAT,
    r"core\.(filemode|symlinks|ignorecase|precomposeunicode|trustctime|checkstat)",  # what the file system can do
    r"core\.(autocrlf|eol|safecrlf|excludesfile|attributesfile|sharedrepository|logallrefupdates)",
    r"core\.sparsecheckout(cone)?|index\.sparse",
    r"(user|author|committer)\.(name|email)|user\.useconfigonly|i18n\.commitencoding",
    r"merge\.(renames|renamelimit|directoryrenames|renormalize)",
    r"filter\..+\.required",  # with no program, it stops git: better than committing a secret unencrypted
    r"remote\..+\.url|lfs\.(url|storage)",  # for the user's includeIf and git-lfs; git itself may use no protocol
)
# Left out, and the repository is still read and written correctly. The first two would bring more settings in.
_NEEDLESS_EXTENSIONS = ("worktreeconfig", "partialclone", "preciousobjects", "relativeworktrees", "noop", "noop-v1")


def parse(listing: str) -> Settings:
    """From `git config --list -z`. A key with no value is true."""
    entries = (entry.partition("\n") for entry in listing.split("\0")[:-1])
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def has_worktree_config(settings: Settings) -> bool:
    return _is_true(dict(settings).get("extensions.worktreeconfig", ""))


def _is_true(value: str) -> bool:
    return value.lower() not in ("", "false", "no", "off", "0")


def allowed(settings: Settings) -> Settings:
    """Raises if the repository has a format that git would misread without a setting that is left out."""
    extensions_count = dict(settings).get("core.repositoryformatversion", "0") != "0"
    for key, value in settings:
        section, _, name = key.partition(".")
        if re.fullmatch(_FORMAT, key):
            is_known = value.isalnum()
        else:
            is_known = section != "extensions" or not extensions_count or name in _NEEDLESS_EXTENSIONS
        if not is_known:
            raise MeshError(
                f"the repository sets {key!r:.60} to {value!r:.60}, a format that the mesh does not know, so git was "
                "not run. Work in a clone that lacks this setting, or upgrade agent-mesh."
            )
    return [(key, value) for key, value in settings if any(re.fullmatch(pattern, key) for pattern in _ALLOWED)]


def required_filters(settings: Settings) -> list[str]:
    keys = (re.fullmatch(r"filter\.(.+)\.required", key) for key, value in dict(settings).items() if _is_true(value))
    return [key[1] for key in keys if key]


def how_to_set_filters(failed: str, unset: list[str]) -> str:
    """A person will paste these commands, so none of their text is the repository's but a plain name of a key."""
    rule = "The mesh runs only the filters in your global git config"
    commands = {name: _commands_to_set(name) for name in unset}
    if not commands[failed]:
        return f"{rule}. If you trust this one, set its clean and smudge commands with git config --global."
    return f"{rule}. Run this, and try again:" + "".join(f"\n  {line}" for lines in commands.values() for line in lines)


def _commands_to_set(name: str) -> list[str]:
    if name == "lfs":
        return ["git lfs install --skip-repo"]
    if not (git_crypt := re.fullmatch(r"git-crypt(?:-([A-Za-z0-9_-]{1,128}))?", name)):
        return []
    key = f" --key-name={git_crypt[1]}" if git_crypt[1] else ""
    # Not `required` too: globally, that would stop a clone of any repository that is still locked.
    return [f"git config --global filter.{name}.{way} 'git-crypt {way}{key}'" for way in ("clean", "smudge")]


def as_file(settings: Settings) -> str:
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        lines += [f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]", f"{name} = {_quoted(value)}"]
    return "".join(f"{line}\n" for line in lines)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
