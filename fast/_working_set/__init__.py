"""The penalised form for a few groups, or a wide dictionary. Only the blocks that a group needs are ever prepared."""
