package conformance

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/wire"
)

func TestPipelinedProducesAreAppendedAndAnsweredInOrder(t *testing.T) {
	onEachBroker(t, func(c *client) {
		const partitions, rounds = 4, 5
		topic := c.createTopic(partitions)
		slow, quick := plain(bulky(100<<10, recentMs)), plain(numbered(1))
		var requests []kmsg.Request
		for i := range int32(partitions * rounds) {
			requests = append(requests,
				produceRequest(topic, i%partitions, slow),
				withAcks(1, produceRequest(topic, i%partitions, quick)),
				metadataRequest(topic.name))
		}
		c.pipeline(requests...)

		for i := range int64(partitions * rounds) {
			equal(c, "offset of the slow batch", c.receiveProduced().BaseOffset, i/partitions*2)
			equal(c, "offset of the quick batch", c.receiveProduced().BaseOffset, i/partitions*2+1)
			receive[*kmsg.MetadataResponse](c)
		}
		for partition := range int32(partitions) {
			c.wantLog(topic, partition, slices.Repeat([][]byte{slow, quick}, rounds)...)
		}
	})
}

func TestAnswersWaitBehindALongPoll(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		c.pipeline(waiting(foreverMs, fetchRequest(topic, from(0, 0))), apiVersionsRequest())
		c.wantSilence()
		c.another().produce(topic, 0, plain(numbered(1)))
		equal(c, "fetched", baseOffsets(only(c, c.receiveFetched()).RecordBatches), []int64{0})
		receive[*kmsg.ApiVersionsResponse](c)
	})
}

func TestRequestMayArriveOneByteAtATime(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(1), plain(numbered(3))
		for piece := range slices.Chunk(c.conn.Frame(produceRequest(topic, 0, sent)), 1) {
			c.must(c.conn.WriteRaw(piece))
		}
		c.wantOK("Produce", c.receiveProduced().ErrorCode)
		c.wantLog(topic, 0, sent)
	})
}

func TestClientThatDoesNotReadHoldsUpNobodyAndLosesNothing(t *testing.T) {
	onEachBroker(t, func(c *client) {
		const fetches = 32 // their answers overflow any socket buffer
		topic, sent := c.createTopic(1), plain(bulky(900<<10, recentMs))
		c.produce(topic, 0, sent)
		idle := c.another()
		idle.pipeline(slices.Repeat([]kmsg.Request{fetchRequest(topic, from(0, 0))}, fetches)...)

		c.wantLog(topic, 0, sent)
		for range fetches {
			got := only(c, wire.Batches(only(c, idle.receiveFetched()).RecordBatches))
			equal(c, "the batch is intact", len(got) == len(sent) && got.ChecksumOK(), true)
		}
	})
}

func TestAcksZeroIsNotAnswered(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(1), plain(numbered(2))
		unanswered := withAcks(0, produceRequest(topic, 0, sent))
		c.pipeline(unanswered, unanswered, produceRequest(topic, 0, sent))
		equal(c, "offset in the first answer", c.receiveProduced().BaseOffset, 4)
		c.wantLog(topic, 0, sent, sent, sent)
	})
}

func TestAcksZeroFailureClosesTheConnection(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(1), plain(numbered(1))
		for name, req := range map[string]*kmsg.ProduceRequest{
			"unknown topic":     produceRequest(missingTopic(), 0, sent),
			"unknown partition": produceRequest(topic, 1, sent),
			"bad batch":         produceRequest(topic, 0, edited(sent, func(b *kmsg.RecordBatch) { b.NumRecords++ })),
		} {
			c.run(name, func(c *client) {
				c.send(withAcks(0, req))
				c.wantClosed()
			})
		}
		c.wantLog(topic, 0)
	})
}

// framed puts a length before body.
func framed(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// unframed encodes the header and the body of req.
func unframed(req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1)[4:]
}

func TestMalformedRequestClosesOnlyItsOwnConnection(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(1), plain(numbered(1))
		produce, fetch := unframed(produceRequest(topic, 0, sent)), unframed(fetchRequest(topic, from(0, 0)))
		allTopics := unframed(at(1, metadataRequest()))
		bystander := c.another()
		bystander.send(waiting(foreverMs, fetchRequest(topic, from(0, 0))))

		for name, bytes := range map[string][]byte{
			"negative length":           {0xff, 0xff, 0xff, 0xff},
			"zero length":               framed(nil),
			"length above 100 MiB":      binary.BigEndian.AppendUint32(nil, 100<<20+1),
			"HTTP":                      []byte("GET / HTTP/1.1\r\n\r\n"),
			"cut header":                framed(produce[:6]),
			"client id past the end":    framed(slices.Concat(allTopics[:8], []byte{0x7f, 0xff})),
			"unknown API":               framed(slices.Concat([]byte{0x7f, 0x00}, allTopics[2:])),
			"negative API":              framed(slices.Concat([]byte{0xff, 0xff}, allTopics[2:])),
			"array longer than request": framed(slices.Concat(allTopics[:len(allTopics)-4], []byte{0x7f, 0xff, 0xff, 0xff})),
			"cut Produce":               framed(produce[:len(produce)-10]),
			"cut Fetch":                 framed(fetch[:len(fetch)-10]),
			"Produce v2":                framed(unframed(at(2, produceRequest(topic, 0, sent)))),
			"Fetch v3":                  framed(unframed(at(3, fetchRequest(topic, from(0, 0))))),
			"Metadata v100":             framed(unframed(at(100, metadataRequest(topic.name)))),
			"Metadata v-1":              framed(unframed(at(-1, metadataRequest(topic.name)))),
		} {
			c.run(name, func(c *client) {
				c.must(c.conn.WriteRaw(bytes))
				c.wantClosed()
			})
		}

		equal(c, "offset of the first good batch", c.produce(topic, 0, sent), 0)
		equal(c, "fetched by a bystander", baseOffsets(only(c, bystander.receiveFetched()).RecordBatches), []int64{0})
	})
}

func TestBytesAfterTheLastFieldOfARequestAreIgnored(t *testing.T) {
	onEachBroker(t, func(c *client) {
		frame := c.conn.Frame(metadataRequest(uniqueName()))
		c.must(c.conn.WriteRaw(framed(append(frame[4:], 1, 2, 3))))
		c.wantCode("Metadata", only(c, receive[*kmsg.MetadataResponse](c).Topics).ErrorCode, kerr.UnknownTopicOrPartition)
	})
}

func TestUnknownTaggedFieldsAreIgnored(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		produce, fetch := produceRequest(topic, 0, plain(numbered(1))), fetchRequest(topic, from(0, 0))
		for _, tags := range []*kmsg.Tags{
			&produce.UnknownTags, &produce.Topics[0].UnknownTags, &produce.Topics[0].Partitions[0].UnknownTags,
			&fetch.UnknownTags, &fetch.Topics[0].UnknownTags, &fetch.Topics[0].Partitions[0].UnknownTags,
		} {
			tags.Set(200, []byte("from a newer client"))
		}
		c.wantOK("Produce", c.tryProduce(produce).ErrorCode)
		equal(c, "fetched", baseOffsets(c.fetch(fetch).RecordBatches), []int64{0})
	})
}

func TestClientsThatVanishMidRequestDoNoHarm(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, sent := c.createTopic(1), plain(numbered(1))
		polling, writing := c.another(), c.another()
		polling.send(waiting(foreverMs, fetchRequest(topic, from(0, 0))))
		frame := writing.conn.Frame(produceRequest(topic, 0, sent))
		c.must(writing.conn.WriteRaw(frame[:len(frame)-1]))
		polling.wantSilence()
		c.must(polling.conn.Close())
		c.must(writing.conn.Close())

		// It may get the descriptor of one of those, and must not get its answer.
		successor := c.another()
		equal(c, "offset", successor.produce(topic, 0, sent), 0)
		successor.wantLog(topic, 0, sent)
	})
}
