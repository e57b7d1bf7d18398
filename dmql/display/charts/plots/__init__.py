"""The general plots that pictures are made of. Each gives layers, to which `marks.over` adds."""
