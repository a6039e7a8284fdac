"""The vocabulary in which every call is described, whatever tool or shell it came from."""

from enum import StrEnum


class Effect(StrEnum):
    READ = "read"
    WRITE = "write"  # local and reversible
    FETCH = "fetch"
    SEND = "send"
    PAY = "pay"
    GRANT = "grant"
    DELETE = "delete"
    DEPLOY = "deploy"
    EXECUTE = "execute"


class Role(StrEnum):
    DESTINATION = "destination"
    TARGET = "target"
    AMOUNT = "amount"
    CREDENTIAL = "credential"
    PATH = "path"
    URL = "url"
    COMMAND = "command"
    SQL = "sql"
    CONTENT = "content"
