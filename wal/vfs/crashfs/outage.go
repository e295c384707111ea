package crashfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// LoseAll is the seed of the power loss that keeps nothing unsynced.
const LoseAll = 0

// An outage decides what one power loss keeps.
//
// If every sector tossed its own coin, no long write would ever survive whole,
// nor one file beside another that is lost. So each file first draws a fate.
type outage struct {
	random  *rand.Rand
	loseAll bool
}

type fate int

const (
	lost fate = iota
	kept
	cutShort    // kept up to some sector
	tornPages   // each page at some version of its own
	tornSectors // each sector at some version of its own
	fates
)

func newOutage(seed uint64) outage {
	return outage{random: rand.New(rand.NewPCG(seed, 0)), loseAll: seed == LoseAll}
}

// tree returns what is left of dirs, all of it durable.
func (o outage) tree(dirs map[string]*directory) map[string]*directory {
	left := make(map[string]*directory, len(dirs))
	for _, path := range slices.Sorted(maps.Keys(dirs)) {
		names := maps.Clone(dirs[path].durable)
		for _, c := range dirs[path].unsynced {
			if !o.loseAll && o.random.IntN(2) == 0 {
				c.applyTo(names)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(names)) {
			names[name] = o.file(names[name])
		}
		left[path] = &directory{durable: names, current: maps.Clone(names)}
	}
	return left
}

func (o outage) file(node *inode) *inode {
	fate, size := lost, node.size[0].value
	if !o.loseAll {
		fate, size = o.fate(), node.size.current()
		if o.random.IntN(3) == 0 {
			size = node.size[o.random.IntN(len(node.size))].value
		}
	}
	pages := node.span(0, size)
	unsyncedSectors := 0
	for _, p := range pages {
		if len(p.history) > 1 {
			unsyncedSectors += pageBytes / sectorBytes
		}
	}
	sectorsToCut := o.random.IntN(unsyncedSectors + 1)
	left := &inode{size: settled(size), pages: make([]page, len(pages))}
	for i, p := range pages {
		if len(p.history) == 1 && int64(i+1)*pageBytes <= size {
			left.pages[i].history = p.history
			continue
		}
		data := *p.current()
		if len(p.history) > 1 {
			data = o.page(p.history, fate, sectorsToCut)
			sectorsToCut -= pageBytes / sectorBytes
		}
		clear(data[min(pageBytes, size-int64(i)*pageBytes):])
		left.pages[i].history = settled(&data)
	}
	return left
}

func (o outage) fate() fate { return fate(o.random.IntN(int(fates))) }

func (o outage) page(versions history[*content], fate fate, sectorsToCut int) (data content) {
	drawn := o.random.IntN(len(versions))
	for sector := range pageBytes / sectorBytes {
		version := 0
		switch {
		case fate == kept, fate == cutShort && sector < sectorsToCut:
			version = len(versions) - 1
		case fate == tornPages:
			version = drawn
		case fate == tornSectors:
			version = o.random.IntN(len(versions))
		}
		start := sector * sectorBytes
		copy(data[start:start+sectorBytes], versions[version].value[start:])
	}
	return data
}
