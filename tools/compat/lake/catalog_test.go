package lake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/penstock-io/penstock/archive/iceberg"
	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/tools/servers"
)

const rowsPerFile = 5

var ingestedMs = time.Date(2025, 1, 15, 23, 0, 0, 0, time.UTC).UnixMilli()

// committer drives archive/iceberg as a broker does, through a proxy in front of the catalog.
type committer struct {
	*lake
	*iceberg.Catalogs
	proxy       *servers.Proxy
	table       iceberg.Table
	ids         parquet.FieldIDs
	granularity config.Granularity
}

func (l *lake) newCommitter(table string) *committer {
	proxy, err := servers.StartProxy(l.catalogURL)
	check(l.t, err)
	l.t.Cleanup(proxy.Close)
	catalogs := iceberg.Open([]config.Catalog{{Name: "lake", URL: proxy.URL}}, l.store, slog.New(slog.NewTextHandler(l.t.Output(), nil)))
	return &committer{lake: l, Catalogs: catalogs, proxy: proxy, table: iceberg.Table{Catalog: "lake", Name: table, Topic: uuid.New()}}
}

func (c *committer) ensure(g config.Granularity) {
	c.t.Helper()
	ids, err := c.Ensure(c.t.Context(), c.table, g)
	check(c.t, err)
	c.ids, c.granularity = ids, g
}

func (c *committer) dataPrefix() string { return fmt.Sprintf("iceberg/%x/", c.table.Topic) }

func (c *committer) stored() []string { return c.urls(c.store.URL(c.dataPrefix())) }

// file stores a partition's nth file.
func (c *committer) file(partition int32, n int64) iceberg.DataFile {
	c.t.Helper()
	base, end := n*rowsPerFile, (n+1)*rowsPerFile
	var records batch.Builder
	records.Begin(base, false)
	for offset := base; offset < end; offset++ {
		records.Add(&batch.Record{Offset: offset, TimestampMs: ingestedMs, Value: value(partition, offset)})
	}
	records.End(end)
	var data bytes.Buffer
	w := parquet.NewWriter(&data, parquet.Options{Partition: partition, BaseOffset: base, EndOffset: end, FieldIDs: c.ids})
	check(c.t, errors.Join(w.Add(records.Bytes, ingestedMs), w.Close()))
	description, err := parquet.Describe(bytes.NewReader(data.Bytes()), int64(data.Len()))
	check(c.t, err)
	key := fmt.Sprintf("%s%d-%d-%d.parquet", c.dataPrefix(), partition, base, end)
	check(c.t, c.store.Create(c.t.Context(), key, func(w io.Writer) error {
		_, err := w.Write(data.Bytes())
		return err
	}))
	return iceberg.DataFile{Key: key, Partition: partition, Granularity: c.granularity, IngestedMs: ingestedMs, Description: description}
}

func (c *committer) append(files ...iceberg.DataFile) {
	c.t.Helper()
	check(c.t, c.Append(c.t.Context(), c.table, files))
}

func (c *committer) trim(deleteRows bool, first, second int64) {
	c.t.Helper()
	check(c.t, c.Trim(c.t.Context(), c.table, map[int32]int64{0: first, 1: second}, deleteRows))
}

// send asks the catalog itself.
func (l *lake) send(method, path, body string) []byte {
	l.t.Helper()
	return request(l.t, method, l.catalogURL+"/v1/namespaces"+path, body)
}

func isCommit(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.Contains(r.URL.Path, "/tables/")
}

func lostAnswers(l *lake) {
	c := l.newCommitter("faults.deep.lost")
	var posts atomic.Int32
	c.proxy.Intercept(func(r *http.Request, forward func() int) servers.Outcome {
		if !isCommit(r) {
			return servers.Deliver
		}
		n := posts.Add(1)
		if n != 3 {
			forward()
		}
		if outcome, ok := map[int32]servers.Outcome{1: servers.Drop, 2: servers.Refuse, 3: servers.Drop, 4: servers.Truncate}[n]; ok {
			return outcome
		}
		return servers.Deliver
	})
	c.ensure(config.Daily)
	for n := range int64(3) {
		c.append(c.file(0, n), c.file(1, n))
	}

	// The broker gives up before the answer, and its successor has one more file.
	ctx, giveUp := context.WithCancel(l.t.Context())
	c.proxy.Intercept(func(r *http.Request, forward func() int) servers.Outcome {
		if forward(); isCommit(r) {
			giveUp()
			return servers.Hang
		}
		return servers.Deliver
	})
	first := c.file(0, 3)
	if err := c.Append(ctx, c.table, []iceberg.DataFile{first}); !errors.Is(err, context.Canceled) {
		l.t.Fatalf("got %v from a cancelled commit", err)
	}
	c.proxy.Intercept(nil)
	second := c.file(1, 3)
	c.ensure(config.Hourly)
	c.append(first, second)
	c.append(c.file(0, 4), c.file(1, 4))
	l.expect("rows and planned files", l.java(c.table.Name, "rows", "plan"), append(rows(2, 0, 5*rowsPerFile), "1"))
}

func concurrentBrokers(l *lake) {
	const brokers, commits = 3, 6
	c := l.newCommitter("faults.concurrent")
	c.ensure(config.Daily)
	var files [brokers][commits]iceberg.DataFile
	for i := range brokers * commits {
		files[i%brokers][i/brokers] = c.file(int32(i%brokers), int64(i/brokers))
	}
	var running sync.WaitGroup
	for i := range brokers {
		broker := l.newCommitter(c.table.Name)
		running.Go(func() {
			for n := range commits {
				// Each file is offered by two brokers.
				if err := broker.Append(l.t.Context(), c.table, []iceberg.DataFile{files[i][n], files[(i+1)%brokers][n]}); err != nil {
					l.t.Error(err)
				}
			}
		})
	}
	running.Wait()
	l.expect("rows", l.java(c.table.Name, "rows"), rows(brokers, 0, commits*rowsPerFile))
}

func boundedMetadata(l *lake) {
	const commits = 40
	c := l.newCommitter("upkeep.bounded")
	c.ensure(config.Daily)
	l.send(http.MethodPost, "/upkeep/tables/bounded", `{"requirements": [], "updates": [{"action": "set-properties", "updates":
		{"history.expire.max-snapshot-age-ms": "0", "history.expire.min-snapshots-to-keep": "3"}}]}`)
	for n := range int64(commits) {
		c.append(c.file(0, n))
	}
	// Eleven metadata files, four lists, and up to sixteen manifests each for main and the pin.
	if objects := l.urls("s3://penstock/warehouse/upkeep/bounded/"); len(objects) < 15 || len(objects) > 47 {
		l.t.Errorf("the table has %d objects: %v", len(objects), objects)
	}
	l.expect("rows", l.java(c.table.Name, "rows"), rows(1, 0, commits*rowsPerFile))
}

func retentionAfterMaintenance(l *lake) {
	const rewritten = "s3://penstock/warehouse/upkeep/retention/data/"
	c := l.newCommitter("upkeep.retention")
	c.ensure(config.Daily)
	c.append(c.file(0, 0), c.file(1, 0))
	c.append(c.file(0, 1), c.file(1, 1))
	ours := c.stored()
	l.java(c.table.Name, "rewrite", "expire")
	l.expect("our files after maintenance", c.stored(), ours)

	// Only the pin still had the first files. The rewritten one is not wholly below the starts.
	c.trim(true, rowsPerFile, rowsPerFile)
	l.expect("our files after a trim", c.stored(), []string{ours[1], ours[3]})
	c.append(c.file(0, 2), c.file(1, 2))
	l.expect("rows", l.java(c.table.Name, "rows"), rows(2, 0, 3*rowsPerFile))
	c.trim(true, 2*rowsPerFile, 2*rowsPerFile)
	l.expect("rows above the starts", l.java(c.table.Name, "rows"), rows(2, 2*rowsPerFile, 3*rowsPerFile))

	c.trim(true, math.MaxInt64, math.MaxInt64)
	l.expect("files of a deleted topic", append(c.stored(), l.urls(rewritten)...), nil)
	l.expect("rows of a deleted topic", l.java(c.table.Name, "rows"), nil)
}

func catalogThatNeedsALocation(l *lake) {
	c := l.newCommitter("bare.located")
	c.proxy.Intercept(func(r *http.Request, _ func() int) servers.Outcome {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/tables") {
			body, _ := io.ReadAll(r.Body)
			if !bytes.Contains(body, []byte(`"location"`)) {
				body = []byte(`{}`) // which the catalog answers with 400
			}
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		return servers.Deliver
	})
	c.ensure(config.Monthly)
	c.append(c.file(0, 0))
	if len(l.urls(l.store.URL("tables/outside/lake/bare.located/metadata/"))) == 0 {
		l.t.Error("the table is not below the store's root")
	}
	l.expect("rows", l.java(c.table.Name, "rows"), rows(1, 0, rowsPerFile))
}

func rivalClaims(l *lake) {
	l.newCommitter("claims.model").ensure(config.Daily)
	var model struct {
		Metadata struct{ Schemas []json.RawMessage }
	}
	check(l.t, json.Unmarshal(l.send(http.MethodGet, "/claims/tables/model", ""), &model))
	l.send(http.MethodPost, "/claims/tables", fmt.Sprintf(`{"name": "empty", "schema": %s}`, model.Metadata.Schemas[0]))

	slow, quick := l.newCommitter("claims.empty"), l.newCommitter("claims.empty")
	var overtake sync.Once
	slow.proxy.Intercept(func(r *http.Request, _ func() int) servers.Outcome {
		if isCommit(r) {
			overtake.Do(func() {
				if _, err := quick.Ensure(r.Context(), quick.table, config.Daily); err != nil {
					l.t.Error(err)
				}
			})
		}
		return servers.Deliver
	})
	if _, err := slow.Ensure(l.t.Context(), slow.table, config.Daily); !errors.Is(err, iceberg.ErrTaken) {
		l.t.Fatalf("the second claim got %v", err)
	}
	quick.ensure(config.Daily)
	quick.append(quick.file(0, 0))
	l.expect("rows", l.java(quick.table.Name, "rows"), rows(1, 0, rowsPerFile))
}

func TestJavaLogsInToTheBuiltInCatalog(t *testing.T) {
	l, quiet := newLake(t), slog.New(slog.DiscardHandler)
	authority, err := auth.New(config.Auth{Enabled: true, Superusers: []config.Superuser{{Name: "ann", Password: "right"}}}, nil, quiet)
	check(t, err)
	defer authority.Close()
	server, err := admin.Listen(admin.Options{Addr: "127.0.0.1:0", Authority: authority, Logger: quiet})
	check(t, err)
	defer server.Close()
	l.catalogURL = "http://" + server.Addr() + "/iceberg"

	c := l.newCommitter("built.in.table")
	c.table.Catalog = config.LocalCatalog
	c.ensure(config.Hourly)
	c.append(c.file(0, 0), c.file(1, 0))
	server.Routes().Add(c.API(l.minio.Durable, func() *meta.Snapshot { return &meta.Snapshot{} }), iceberg.TokenAPI())
	for _, login := range [][]string{
		{"credential=ann:right"}, {"rest.auth.type=basic", "rest.auth.basic.username=ann", "rest.auth.basic.password=right"},
	} {
		l.expect("rows", l.java(c.table.Name, append(login, "rows")...), rows(2, 0, rowsPerFile))
	}
}
