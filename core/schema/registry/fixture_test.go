package registry

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/core/auth/guard/guardtest"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/embedded"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[Value any](t *testing.T, got, want Value) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func expectCode(t *testing.T, err error, want code) {
	t.Helper()
	if refusal, ok := errors.AsType[*sr.ResponseError](err); !ok || refusal.ErrorCode != int(want) || refusal.StatusCode != want.status() {
		t.Errorf("got %#v, want error code %d", err, want)
	}
}

func openStore(t *testing.T, dir string) *embedded.Store {
	store, err := embedded.Open(dir, 1)
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

// client talks to a registry over HTTP.
type client struct {
	*sr.Client
	t   *testing.T
	url string
}

func serve(t *testing.T, store meta.Store) *client {
	server := httptest.NewServer(guardtest.Handler(t, New(store).API()))
	t.Cleanup(server.Close)
	c, err := sr.NewClient(sr.URLs(server.URL), sr.HTTPClient(server.Client()))
	check(t, err)
	return &client{c, t, server.URL}
}

func serveNew(t *testing.T) *client { return serve(t, openStore(t, t.TempDir())) }

// create returns the version and the id.
func (c *client) create(subject string, s sr.Schema) [2]int {
	c.t.Helper()
	created, err := c.CreateSchema(c.t.Context(), subject, s)
	check(c.t, err)
	return [2]int{created.Version, created.ID}
}

func (c *client) refuses(subject string, s sr.Schema, want code) {
	c.t.Helper()
	_, err := c.CreateSchema(c.t.Context(), subject, s)
	expectCode(c.t, err, want)
}

// call sends a request, given as "METHOD path body", and returns the answer as "status body".
func (c *client) call(line string) string {
	c.t.Helper()
	parts := strings.SplitN(line+" ", " ", 3)
	request, err := http.NewRequestWithContext(c.t.Context(), parts[0], c.url+parts[1], strings.NewReader(parts[2]))
	check(c.t, err)
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	response, err := http.DefaultClient.Do(request)
	check(c.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(c.t, err)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

// script has pairs of a request and a part of its answer.
func (c *client) script(steps [][2]string) {
	c.t.Helper()
	for _, step := range steps {
		if got := c.call(step[0]); !strings.Contains(got, step[1]) {
			c.t.Errorf("%.200s\n got %.500s\nwant %s", step[0], got, step[1])
		}
	}
}

// record has a string field for each letter. A capital has no default.
func record(letters string) sr.Schema {
	var fields []string
	for _, letter := range strings.Split(letters, "") {
		if name := strings.ToLower(letter); name == letter {
			fields = append(fields, `{"name":"`+name+`","type":"string","default":""}`)
		} else {
			fields = append(fields, `{"name":"`+name+`","type":"string"}`)
		}
	}
	return sr.Schema{Schema: `{"type":"record","name":"R","fields":[` + strings.Join(fields, ",") + `]}`}
}
