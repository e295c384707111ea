package wire_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/tools/wire"
)

func dial(t *testing.T) *wire.Conn {
	t.Helper()
	broker, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Shards: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := broker.Stop(); err != nil {
			t.Error(err)
		}
	})
	conn, err := wire.Dial(broker.Addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := conn.Close(); err != nil {
			t.Error(err)
		}
	})
	return conn
}

func TestPipelinedAnswersDecodeAtTheirOwnVersions(t *testing.T) {
	conn := dial(t)
	versions := []int16{1, 12, 4} // only 12 has tags in its header
	for _, version := range versions {
		if err := conn.Send(&kmsg.MetadataRequest{Version: version}); err != nil {
			t.Fatal(err)
		}
	}
	for _, version := range versions {
		resp, err := conn.Receive()
		if err != nil {
			t.Fatal(err)
		}
		metadata := resp.(*kmsg.MetadataResponse)
		if metadata.Version != version || len(metadata.Brokers) != 1 || metadata.Brokers[0].Host != "127.0.0.1" {
			t.Fatalf("version %d was answered with %+v", version, metadata)
		}
	}
}

func TestRefusedApiVersionsDecodesAsVersionZero(t *testing.T) {
	resp, err := dial(t).Do(&kmsg.ApiVersionsRequest{Version: 99, ClientSoftwareName: "wire", ClientSoftwareVersion: "1"})
	if err != nil {
		t.Fatal(err)
	}
	refusal := resp.(*kmsg.ApiVersionsResponse)
	if refusal.Version != 0 || refusal.ErrorCode != kerr.UnsupportedVersion.Code || len(refusal.ApiKeys) == 0 {
		t.Fatalf("got %+v", refusal)
	}
}

func TestAnAnswerOutOfOrderIsAnError(t *testing.T) {
	conn := dial(t)
	conn.Frame(kmsg.NewPtrApiVersionsRequest()) // awaited, but never sent
	_, err := conn.Do(kmsg.NewPtrApiVersionsRequest())
	if err == nil || !strings.Contains(err.Error(), "correlation id is 2, want 1") {
		t.Fatalf("got %v", err)
	}
}
