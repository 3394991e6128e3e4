"""The stated limits on events. Each is far above real use."""

MAX_ID_LENGTH = 256  # characters
MAX_RATING = 1e15  # either side of zero; its square still fits a float32
MAX_WEIGHT = 1e9
MAX_TITLE_LENGTH = 1024
MAX_TAGS = 256
MAX_TAG_LENGTH = 256
MAX_ATTRIBUTES = 256  # in one event
MAX_ATTRIBUTE_NAME_LENGTH = 128
MAX_ATTRIBUTE_LENGTH = 2048  # of a text; a list of texts has the limits of tags
MAX_ATTRIBUTE_NUMBER = 2**53  # either side of zero; whole numbers are exact up to here
MAX_ORDER_ITEMS = 4096
MAX_MESSAGE_BYTES = 1 << 20
MAX_NESTING = 256
MAX_CONTAINERS = 500_000  # arrays and objects, in the body of a write

# Epoch times are told apart by size. Seconds reach past the year 9999; from there on a number is
# read as milliseconds, and likewise micro- and nanoseconds, each of which then starts in 1979.
MAX_EPOCH_SECONDS = 3e11
EPOCH_UNITS = (1.0, 1e3, 1e6, 1e9)
