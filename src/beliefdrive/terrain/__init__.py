"""Maps of the ground: grids, raster files and the fields derived from them."""

from beliefdrive.terrain.grid import Terrain
from beliefdrive.terrain.raster import read_terrain

__all__ = ["Terrain", "read_terrain"]
