"""A problem → a simpler one in which a conic solver's tolerances mean the same at every scale, and the way back.

The transforms, in order: `_unpenalised` projects out the unpenalised atoms, `_blocks` makes reconstructed blocks
orthonormal and absorbs the weights, `_range` drops what no block reaches, and `_rows` gives each row one size. Every
step in which digits cancel is taken in double-double arithmetic, so the simpler problem is right to working precision
row by row, whatever the offset in X and the sizes of the atoms.
"""
