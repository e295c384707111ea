package azure

import (
	"hash/crc64"
	"math/rand/v2"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"

	"github.com/penstock-io/penstock/core/config"
)

func TestChecksumIsAzuresCRC64(t *testing.T) {
	const polynomial = 0x9A6C9329AC4BC9B5
	data := make([]byte, 100_003)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data) // it cannot fail
	for _, size := range []int{0, 9, len(data)} {
		want := blob.TransferValidationTypeCRC64(crc64.Checksum(data[:size], crc64.MakeTable(polynomial)))
		if got := checksum(data[:size]); got != want {
			t.Errorf("the checksum of %d bytes is %x, want %x", size, got, want)
		}
	}
}

func TestURLsNameTheAccountAndItsCloud(t *testing.T) {
	for _, c := range []struct{ account, endpoint, want string }{
		{"acme", "", "abfss://box@acme.dfs.core.windows.net/history/key"},
		{"", "https://acme.blob.core.usgovcloudapi.net", "abfss://box@acme.dfs.core.usgovcloudapi.net/history/key"},
		{"", "http://127.0.0.1:1/acme", "abfss://box@acme.dfs.core.windows.net/history/key"},
	} {
		s, err := Open(config.Durable{Root: "box/history", AccountName: c.account, Endpoint: c.endpoint, AccountKey: "a2V5"})
		if err != nil {
			t.Fatal(err)
		}
		if got := s.URL("key"); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
		if _, _, err := s.Resolve("abfss://box@other.dfs.core.windows.net/history/key"); err == nil {
			t.Error("another account's URL was resolved")
		}
	}
}
