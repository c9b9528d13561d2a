"""Imitates a file system on which one folder has several spellings. It is loaded as imitation.py is.

A link to another spelling of its own name stands for such a spelling: to Python it is then no link, and is not listed.
So `realpath` keeps what was typed, while the kernel, and so tmux, gives the stored name.
"""

import errno
import os

real_lstat, real_readlink, real_listdir, real_open = os.lstat, os.readlink, os.listdir, os.open


def folded(name):
    import unicodedata

    return unicodedata.normalize("NFC", name).casefold()


def is_a_spelling(path):
    try:
        return isinstance(path, str) and folded(real_readlink(path)) == folded(os.path.basename(path))
    except (OSError, ValueError):
        return False


def lstat(path, **options):
    return (os.stat if not options and is_a_spelling(path) else real_lstat)(path, **options)


def readlink(path, **options):
    if not options and is_a_spelling(path):
        raise OSError(errno.EINVAL, "Invalid argument", path)
    return real_readlink(path, **options)


def listdir(folder="."):
    names = real_listdir(folder)
    return [name for name in names if not is_a_spelling(f"{folder}/{name}")] if isinstance(folder, str) else names


def open_(path, flags, *more, **options):
    is_no_link = flags & os.O_NOFOLLOW and not options and is_a_spelling(path)
    return real_open(path, flags & ~os.O_NOFOLLOW if is_no_link else flags, *more, **options)


def install():
    os.lstat, os.readlink, os.listdir, os.open = lstat, readlink, listdir, open_
    os.supports_fd.add(listdir)
    os.supports_dir_fd.update((lstat, readlink, open_))
