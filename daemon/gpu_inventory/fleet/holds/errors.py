"""Why a hold cannot be made now, whether or not the job fits."""


class TooManyHolds(Exception):
    pass


class StoreUnreachable(Exception):
    pass
