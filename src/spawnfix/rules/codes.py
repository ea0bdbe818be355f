"""The codes of the findings. A `Finding` holds one as plain text."""

from enum import Enum


class Code(str, Enum):
    LAMBDA = "SF101"
    NESTED_FUNCTION = "SF102"
    LOCAL_CLASS = "SF103"
    CLASS_FACTORY = "SF104"
    HIDDEN_FUNCTION = "SF105"
    MISSING_GUARD = "SF201"
    DEFINED_UNDER_GUARD = "SF202"
    NOT_IMPORTABLE = "SF203"
    REPEATED_WORK = "SF204"
    UNPICKLABLE_VALUE = "SF301"
    CANNOT_LOAD = "SF302"
    ARRIVES_ALTERED = "SF303"
    LITERAL_IDENTITY = "SF304"
    PARENT_ONLY_GLOBAL = "SF401"
    PARENT_ONLY_LOGGING = "SF402"
    PARENT_ONLY_PATCH = "SF403"
    PARENT_ONLY_SETTING = "SF404"
    SYNTAX_ERROR = "SF901"
    UNREADABLE_FILE = "SF902"
    OVER_LIMIT = "SF903"
    NEWER_SYNTAX = "SF904"
    DAMAGED_NOTEBOOK = "SF905"
    INTERNAL_ERROR = "SF990"

    def __str__(self) -> str:
        return self.value
