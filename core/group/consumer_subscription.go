package group

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
)

// subscriptions is what the members of a consumerGroup subscribe to, taken together.
type subscriptions struct {
	names    tally
	patterns map[string]*pattern // by their text
}

// pattern is a regular expression that members subscribe by. What it matches is not recorded, since
// it follows from the topics.
type pattern struct {
	compiled    *regexp.Regexp
	bytes       int // that it takes
	subscribers int

	matches       []string // sorted
	topicsVersion uint64   // the Coordinator's, when matches was made
}

// maxPatternCost bounds the time that matching a name takes, since that runs on a shard.
const maxPatternCost = 2048

// patternCost is about the number of states that a match can be in at once.
func patternCost(tree *syntax.Regexp) int {
	cost := 1
	for _, part := range tree.Sub {
		cost += patternCost(part) * max(tree.Min, tree.Max, 1)
	}
	return cost
}

func compilePattern(text string) (*regexp.Regexp, error) {
	if len(text) > maxStringBytes {
		return nil, errcode.Newf(kerr.InvalidRegularExpression, "The regular expression is longer than %d bytes.", maxStringBytes)
	}
	if tree, err := syntax.Parse(text, syntax.Perl); err == nil && patternCost(tree) > maxPatternCost {
		return nil, errcode.Newf(kerr.InvalidRegularExpression, "The regular expression has more than %d parts, counting repeats.", maxPatternCost)
	}
	compiled, err := regexp.Compile(text)
	if err != nil {
		return nil, errcode.New(kerr.InvalidRegularExpression, err.Error())
	}
	compiled.Longest() // so that if the whole of a name matches, that is the match found
	return compiled, nil
}

// count takes only profiles whose regex is known to compile.
func (s *subscriptions) count(p *profile, change int) {
	for _, name := range p.topics {
		s.names.add(name, change)
	}
	if p.regex == "" {
		return
	}
	known := s.patterns[p.regex]
	if known == nil {
		compiled, err := compilePattern(p.regex)
		if err != nil {
			panic("group: a member has an unchecked regular expression: " + err.Error())
		}
		known = &pattern{compiled: compiled, bytes: patternBytes(p.regex)}
		s.patterns[p.regex] = known
	}
	if known.subscribers += change; known.subscribers == 0 {
		delete(s.patterns, p.regex)
	}
}

// matching returns the sorted names of the topics that a member's regex matches in full.
func (g *consumerGroup) matching(regex string) []string {
	p := g.subscriptions.patterns[regex]
	if p == nil {
		return nil
	}
	if p.topicsVersion != g.c.topicsVersion {
		p.matches, p.topicsVersion = nil, g.c.topicsVersion
		for topic := range g.c.topics.All() {
			if p.compiled.FindString(topic.Name) == topic.Name {
				p.matches = append(p.matches, topic.Name)
			}
		}
		slices.Sort(p.matches)
	}
	return p.matches
}

// topicsOf returns the sorted names of the topics that m subscribes to in either way.
func (g *consumerGroup) topicsOf(m *consumerMember) []string {
	if m.regex == "" {
		return m.topics
	}
	return sortedSet(slices.Concat(m.topics, g.visibleMatches(m)))
}

// subscribedNames has a count above zero for each topic that any member subscribes to.
func (g *consumerGroup) subscribedNames() tally {
	if len(g.subscriptions.patterns) == 0 {
		return g.subscriptions.names
	}
	names := maps.Clone(g.subscriptions.names)
	add := func(matches []string) {
		for _, name := range matches {
			names[name]++
		}
	}
	if g.lastRights == nil { // members with one pattern then have the same matches
		for regex := range g.subscriptions.patterns {
			add(g.matching(regex))
		}
		return names
	}
	for _, m := range g.members {
		add(g.visibleMatches(m))
	}
	return names
}

func (g *consumerGroup) subscription() func(topic string) bool {
	names := g.subscribedNames()
	return func(topic string) bool { return names[topic] > 0 }
}

// existingTopics returns those of the named topics that exist, in order of id.
func (c *Coordinator) existingTopics(names tally) []Topic {
	var topics []Topic
	for name := range names {
		if topic, found := c.topics.ByName(name); found {
			topics = append(topics, topic)
		}
	}
	slices.SortFunc(topics, func(a, b Topic) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	return topics
}

// hashTopics is recorded with an epoch, so that after a restart a group rebalances only if its
// topics have changed. No topics hash to zero.
func hashTopics(topics []Topic) int64 {
	if len(topics) == 0 {
		return 0
	}
	hash := fnv.New64a()
	for _, topic := range topics {
		hash.Write(binary.BigEndian.AppendUint32(topic.ID[:], uint32(topic.Partitions)))
	}
	return int64(hash.Sum64())
}
