"""The last import of the process that commands are forked from. Without it, each fork would scan and copy the SDKs."""

import gc

gc.freeze()
