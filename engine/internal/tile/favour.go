package tile

// Favour has the tiles in a range evicted after those of any other matrix: as late as working memory is if they are
// in use, and else just before that, in a fixed order.
func (v View) Favour(r Rect, inUse bool) {
	for id := range v.In(r) {
		if o := v.Tiles[id]; o != nil && inUse {
			o.SetNextUse(1)
		} else if o != nil {
			o.SetNextUse(2 + uint64(Scattered(id)>>8))
		}
	}
}

// Neglect has the tiles in a range evicted before any others.
func (v View) Neglect(r Rect) {
	for id := range v.In(r) {
		if o := v.Tiles[id]; o != nil {
			o.SetNextUse(1<<63 + uint64(id))
		}
	}
}
