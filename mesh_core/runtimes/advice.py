"""What to tell a person whose headless run was refused a tool."""

AND_OWN_RULES = ", and remove any rule of yours that denies it"


def add_flag(flag: str, more: str = "") -> str:
    return f'Add "{flag}" to flags under {{table}}{more}.'
