-- Every earlier script may draw numbers.
DROP MACRO _demo_pick;
DROP MACRO _demo_draw;
DROP MACRO _demo_stir;
