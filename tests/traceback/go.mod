module traceback

go 1.26
