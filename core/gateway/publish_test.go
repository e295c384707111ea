package gateway

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/auth"
)

func TestPublishTakesTheBodyAndOnlyPrefixedHeaders(t *testing.T) {
	r := newRig(t, nil)
	r.send(r.post("plain", "\x00raw", "Authorization: Bearer s", "Cookie: a=b", "x-record-Trace-ID: T1", "X-Record-Trace-Id: T2", "X-Key: k",
		"Content-Type: multipart/form-data; boundary=x")).expect(200, `{"status":"ok","metadata":{"topic":"p","partition":0,"offset":0}}`)
	r.send(r.post("ordered", "", "x-key: k")).expect(200, `"topic":"o"`)
	r.send("POST /v1/publish/plain HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n").expect(200)
	large := strings.Repeat("0123456789", 10_000)
	r.send(r.post("plain", large)).expect(200)
	r.expectWritten("=\x00raw trace-id:T1 trace-id:T2", "k=", "=abc", "="+large)
}

func TestRefusalsNameTheCauseAndKeepTheConnection(t *testing.T) {
	r := newRig(t, nil)
	c := r.send("")
	for _, test := range []struct {
		request string
		status  int
		part    string
	}{
		{r.post("nowhere", "v"), 404, `{"status":"error","error":{"code":"NOT_FOUND","message":"\"nowhere\" is not a name under topics"}}`},
		{r.post("ordered", "v"), 400, "x-key"},
		{r.post("ordered", "v", "X-Key: "), 400, "MISSING_ORDERING_KEY"},
		{r.post("ordered/batch", "1"), 400, "MISSING_ORDERING_KEY"},
		{r.post("ordered", "v", "X-Key: a", "X-Key: b"), 400, "only once"},
		{r.post("ordered", "v", "X-Key: "+strings.Repeat("k", maxKeyBytes+1)), 400, "1024 bytes"},
		{r.post("plain", "v", "Content-Encoding: gzip"), 415, "Content-Encoding"},
		{r.post("plain", "bad"), 400, "INVALID_PAYLOAD"},
		{r.post("plain/batch", "\n \r\n"), 400, "no records"},
		{r.post("plain/batch?format=csv", "1"), 400, "csv"},
		{"GET /v1/publish/plain HTTP/1.1\r\nHost: localhost\r\n\r\n", 405, "POST"},
		{"GET /debug/pprof/ HTTP/1.1\r\nHost: localhost\r\n\r\n", 404, "no such route"},
	} {
		_, err := io.WriteString(c, test.request)
		must(t, err)
		c.expect(test.status, test.part)
	}
	r.send("nonsense\r\n\r\n").expect(400, "BAD_REQUEST")
	r.expectWritten()
}

func TestBatchGivesOneResultPerLine(t *testing.T) {
	r := newRig(t, nil)
	r.send(r.post("plain/batch", byteOrderMark+"{\"a\": 1}\r\n\r\n{oops\n[2]", "X-Record-H: v")).expect(207,
		`{"status":"partial","results":[{"line":1,"status":"ok","metadata":{"topic":"p","partition":0,"offset":0}},`+
			`{"line":3,"status":"error","error":{"code":"INVALID_PAYLOAD","message":"the line is not JSON"}},`+
			`{"line":4,"status":"ok","metadata":{"topic":"p","partition":0,"offset":1}}]}`)
	r.send(r.post("ordered/batch", "1\n2\n", "X-Key: k")).expect(200, `{"status":"ok","results":[`)
	r.expectWritten(`={"a": 1} h:v`, "=[2] h:v", "k=1", "k=2")
}

func TestEnvelopes(t *testing.T) {
	r := newRig(t, nil)
	r.send(r.post("ordered/batch?format=envelope", strings.Join([]string{
		`{"value":{"a": 1},"headers":{"b":"2","A":"1"}}`, `{"key":"k","value_base64":"AP8="}`, `{"key_base64":"aw==","value":null}`, `{"value_base64":""}`,
	}, "\n"), "X-Key: k", "X-Record-H: v")).expect(200)
	r.expectWritten(`k={"a": 1} h:v A:1 b:2`, "k=\x00\xff h:v", "k=<null> h:v", "k= h:v")

	for line, cause := range map[string]string{
		`{"value":1}`:          "needs a key",
		`{"key":"k"}`:          "either value or value_base64",
		`{"vaule":1}`:          "vaule",
		`{"value":1} {}`:       "something follows",
		`{"value_base64":"!"}`: "base64",
		`{"key":"k","key_base64":"aw==","value":1}`: "both key and key_base64",
	} {
		r.send(r.post("ordered/batch?format=envelope", line)).expect(207, cause)
	}
	r.send(r.post("plain/batch?format=envelope", `{"key":"k","value":1}`)).expect(207, "only a topic with ordering")
}

// The one allocation is fasthttp's: an io.LimitedReader, with which it drains the body.
func TestPublishAllocatesOnlyInTheLibrary(t *testing.T) {
	for _, authority := range []*auth.Authority{nil, withRoot(t)} {
		r := newRig(t, nil, func(o *Options) { o.Authority = authority })
		r.bus.silent = true
		c, input := r.send(""), make([]byte, 64<<10)
		for _, request := range []string{
			r.post("plain", strings.Repeat("v", 1024), "X-Record-A: b", asRoot), r.post("ordered", "v", "X-Key: k", asRoot),
			r.post("plain/batch", "1\n{}\n", asRoot), r.post("plain/batch", strings.Repeat("1\n", 200), asRoot),
		} {
			output := []byte(request)
			if allocations := testing.AllocsPerRun(500, func() {
				_, err := c.Write(output)
				for n := 0; err == nil && !bytes.HasSuffix(input[:n], []byte("}\n")); {
					var more int
					more, err = c.Read(input[n:])
					n += more
				}
				must(t, err)
			}); allocations > 1 {
				t.Errorf("%v allocations for %.60q", allocations, request)
			}
		}
	}
}
