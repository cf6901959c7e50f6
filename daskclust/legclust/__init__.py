"""LEGClust, after Santos, Marques de Sá and Alexandre (IEEE TPAMI, 2008)."""
