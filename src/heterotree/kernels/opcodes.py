"""The vocabulary of likelihood graphs. Importing it does not load Numba.

A graph is a table with one row per operation; inputs name earlier or later rows. A *message*
is the likelihood of one side of a branch, given each state at the branch's other end. The
side that holds the root carries the root frequencies and uses transposed matrices.
"""

# Columns: the operation, up to four inputs (-1 for none), the taxon, the index of the length.
CODE, A, B, C, D, TAXON, BRANCH = range(7)
COLUMNS = 7

# Operations that make a message.
ONES = 0  # 1 for every state: the neutral input
TIP = 1  # a taxon's states, carried across a branch; taxon 0 holds the root
JOIN = 2  # A * B, carried across a branch

# Sinks, which add to the sums. All but the last take the three messages that meet at a node.
REFERENCE = 3  # each site's likelihood; sums: each class's posterior. Must come first
GAIN = 4  # sums: lnL minus the reference's
SLOPES = 5  # sums: as below
CLASS_SLOPES = 6  # sums: those of SLOPES, then the three slopes within each class
STATES = 7  # the posterior of each state at each site
OUTER = 8  # sums: d lnL / d P for each class, on a branch from A * B down to C * D

# The sums of SLOPES: the gain, then for the three branches the sites' slopes summed plainly,
# in absolute value, squared, and multiplied by the next branch's.
SLOPE, ABSOLUTE, SQUARE, CROSS = 1, 4, 7, 10
SLOPE_SUMS = 13

# Propagators come in four kinds, by these two bits.
TRANSPOSED, TABLE = 1, 2

# Tip codes are stored in tiles of this many sites: codes[tile, taxon, site within the tile].
TILE = 16

# A component's row in the table of the per-site kernels has these parts, all of one width.
# VECTORS runs on, with a part for each state. F81 needs only the first.
PROFILE, EXIT, ROOT, INVERSE_ROOT, VALUES, VECTORS = range(6)
