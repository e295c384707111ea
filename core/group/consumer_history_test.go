package group

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TestRandomPlayersNeverShareAndEndUpCoveringAll runs clients of both protocols through lost
// replies, failed writes, timeouts, restarts and changes of topics.
func TestRandomPlayersNeverShareAndEndUpCoveringAll(t *testing.T) {
	met := make(map[string]int)
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			g := newGame(t, seed)
			for step := range 400 {
				g.step()
				g.dropRemoved()
				g.owners(g.players)
				met[fmt.Sprint(g.list(&kmsg.ListGroupsRequest{}))]++
				if step%40 == 0 {
					g.wantReplayable()
				}
			}
			g.finish()
		})
	}
	for _, state := range []string{"[g classic Stable]", "[g consumer Stable]", "[g consumer Reconciling]"} {
		if met[state] < 100 {
			t.Errorf("only %d steps met %s", met[state], state)
		}
	}
}

// game is a world in which players come and go at random.
type game struct {
	*world
	rng     *rand.Rand
	players []player
	idle    map[player]bool
}

func newGame(t *testing.T, seed uint64) *game {
	g := &game{world: newWorld(t), rng: rand.New(rand.NewPCG(seed, 0)), idle: make(map[player]bool)}
	g.log.refuse = func() bool { return g.rng.IntN(25) == 0 }
	matcher := g.peer("c")
	matcher.regex, matcher.assignor = new("extra.*|orders"), new([]string{"uniform", "range"}[seed%2])
	g.players = []player{g.peer("a", "orders", "payments"), g.staticPeer("b", "i", "orders"), matcher}
	if seed%3 > 0 {
		cooperative, static := g.veteran("orders", "payments"), g.veteran("orders")
		cooperative.cooperative, static.instanceID = true, new("j")
		g.players = append(g.players[:seed%3], cooperative, static, g.veteran("payments", "extra0"))
	}
	return g
}

func (g *game) step() {
	chosen := g.players[g.rng.IntN(len(g.players))]
	p, isPeer := chosen.(*peer)
	switch roll := g.rng.IntN(100); {
	case roll < 4:
		g.advance(time.Duration(g.rng.IntN(6)) * time.Second)
	case roll < 5:
		g.c.Abandon(kerr.NotCoordinator)
		g.log.batches = g.compacted()
		g.restart()
	case roll < 7:
		g.changeTopics()
	case g.idle[chosen]:
		g.idle[chosen] = g.rng.IntN(10) > 0
	case roll < 12:
		chosen.leave()
		if g.idle[chosen] = true; isPeer {
			p.id += "'"
		}
	case roll < 13:
		chosen.forget()
	case isPeer && roll < 17:
		p.subscribe([]string{"payments", "orders", "extra0"}[:g.rng.IntN(4)]...)
	case isPeer && roll < 22:
		g.beat(p.request()) // the reply is lost
		p.mustRestate = true
	case isPeer && roll < 40:
		p.beat()
	default:
		chosen.act()
		g.advance(0)
	}
}

func (g *game) changeTopics() {
	name := fmt.Sprint("extra", g.rng.IntN(2))
	topic := g.topics[name]
	g.setTopic(Topic{ID: [16]byte{3, name[5]}, Name: name, Partitions: topic.Partitions + 1})
	for _, p := range g.players {
		if v, isVeteran := p.(*veteran); isVeteran {
			v.mustJoin = true
		}
	}
}

// dropRemoved stands in for a client's own timeouts, which stop it from consuming once the group
// has removed it.
func (g *game) dropRemoved() {
	classic, consumer := g.c.classicGroups[testGroup], g.c.consumerGroups[testGroup]
	for _, p := range g.players {
		known := (classic != nil && classic.byID[p.memberID()] != nil) || (consumer != nil && consumer.members[p.memberID()] != nil)
		if !known && len(p.consuming()) > 0 {
			p.forget()
		}
	}
}

// finish lets the dead time out and the rest settle.
func (g *game) finish() {
	g.log.refuse = nil
	players := slices.DeleteFunc(slices.Clone(g.players), func(p player) bool { return g.idle[p] })
	g.advancePlaying(2*rebalanceTimeout, func() {
		for _, p := range players {
			p.act()
			g.dropRemoved()
			g.owners(players)
		}
	})
	g.wantReplayable()

	wanted := make(tally)
	for _, each := range players {
		var names []string
		switch p := each.(type) {
		case *veteran:
			names = p.topics
		case *peer:
			if names = p.topics; p.regex != nil {
				names = slices.Concat(names, []string{"orders", "extra0", "extra1"})
			}
		}
		for _, name := range names {
			wanted[name]++
		}
		for _, t := range g.c.named(each.consuming().sorted()) {
			wantEqual(g.t, slices.Contains(names, t.Topic), true)
		}
	}
	partitions := 0
	for name := range wanted {
		partitions += int(g.topics[name].Partitions)
	}
	wantEqual(g.t, len(g.owners(players)), partitions)
}
