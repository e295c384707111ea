package console

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/group"
)

const (
	// answerTimeout is how long a view waits for a broker, this one included, before it does without.
	answerTimeout = 5 * time.Second
	// slotsPerSubject is small since reading records may hold a whole decompressed batch.
	slotsPerSubject = 2
)

// subject is what a question is about. Its number is part of the protocol between brokers.
type subject uint8

const (
	aboutActivity subject = iota
	aboutOffline
	aboutDrives
	aboutPartitions
	aboutRecords
	aboutGroupList
	aboutGroups
	subjectCount
)

// question asks a broker about what it owns. The asker has checked its user's rights, or filters the answer by them.
type question struct {
	Subject    subject
	AfterMs    int64          // activity
	Partitions []partitionRef // partitions, records
	Before     int64          // records
	Hosts      []int32        // the group list: partitions of the offsets topic
	Groups     []string       // groups
	Members    bool           // groups
}

// answer has a Failure, or the fields of its question's subject. Lists that answer a list are in its order.
type answer struct {
	Failure string

	Activity     activity
	Offline      []cluster.Offline
	Drives       []drive
	Figures      []figures
	Tails        []tail
	Summaries    []group.Summary
	MissingHosts int
	Groups       []groupDetail
}

// askEach puts a question to each of some brokers at once.
func (c *Console) askEach(ctx context.Context, questions map[int32]question) map[int32]answer {
	var (
		asking  sync.WaitGroup
		mu      sync.Mutex
		answers = make(map[int32]answer, len(questions))
	)
	for node, q := range questions {
		asking.Go(func() {
			a := c.ask(ctx, node, q)
			mu.Lock()
			defer mu.Unlock()
			answers[node] = a
		})
	}
	asking.Wait()
	return answers
}

// askAll puts the same question to every live broker.
func (c *Console) askAll(ctx context.Context, q question) map[int32]answer {
	questions := map[int32]question{}
	for node := range c.controller.Directory().Members {
		questions[node] = q
	}
	return c.askEach(ctx, questions)
}

func (c *Console) ask(ctx context.Context, node int32, q question) answer {
	if node == c.controller.NodeID() {
		return c.askSelf(ctx, q)
	}
	member, live := c.controller.Directory().Members[node]
	if !live {
		return answer{Failure: fmt.Sprintf("broker %d is gone", node)}
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	a, err := c.peers.Call(ctx, member.PeerAddr, q)
	if err != nil {
		return answer{Failure: fmt.Sprintf("broker %d does not answer: %v", node, err)}
	}
	return a
}

// askSelf gives up on an answer that is late, which keeps its slot until it is made.
func (c *Console) askSelf(ctx context.Context, q question) answer {
	fail := func(why string) answer {
		return answer{Failure: fmt.Sprintf("broker %d %s", c.controller.NodeID(), why)}
	}
	if q.Subject >= subjectCount {
		return fail("is too old for this question")
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	slots, made := c.slots[q.Subject], make(chan answer, 1)
	select {
	case slots <- struct{}{}:
	case <-c.ctx.Done():
		return fail("is shutting down")
	case <-ctx.Done():
		return fail("is busy with earlier questions")
	}
	go func() {
		defer func() { <-slots }()
		made <- c.answer(ctx, q)
	}()
	select {
	case a := <-made:
		return a
	case <-ctx.Done():
		return fail(fmt.Sprintf("did not answer within %v", answerTimeout))
	}
}

func (c *Console) answer(ctx context.Context, q question) (a answer) {
	switch q.Subject {
	case aboutActivity:
		a.Activity = c.history.after(q.AfterMs)
	case aboutOffline:
		a.Offline = c.ownOffline()
	case aboutDrives:
		a.Drives = c.ownDrives()
	case aboutPartitions:
		a.Figures = c.ownFigures(q.Partitions)
	case aboutRecords:
		a.Tails = c.ownTails(ctx, q.Partitions, q.Before)
	case aboutGroupList:
		a.Summaries, a.MissingHosts = c.ownSummaries(q.Hosts)
	case aboutGroups:
		a.Groups = c.ownGroups(q.Groups, q.Members)
	}
	return a
}

// scatter asks each key's owner about its keys, and returns the results in the keys' order. pose adds a key to a
// question, take finds an answer's results, and lost stands in for those of a broker that has none.
func scatter[Key, Result any](ctx context.Context, c *Console, keys []Key, ownerOf func(Key) int32,
	pose func(*question, Key), take func(answer) []Result, lost func(why string) Result,
) []Result {
	questions, places := map[int32]question{}, map[int32][]int{}
	for i, key := range keys {
		node := ownerOf(key)
		q := questions[node]
		pose(&q, key)
		questions[node], places[node] = q, append(places[node], i)
	}
	results := make([]Result, len(keys))
	for node, a := range c.askEach(ctx, questions) {
		found := take(a)
		for i, place := range places[node] {
			if i < len(found) {
				results[place] = found[i]
			} else {
				results[place] = lost(a.Failure)
			}
		}
	}
	return results
}
