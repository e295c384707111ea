package servers

import (
	"strings"
	"testing"
)

func TestValkeyFailoverKeepsDataAndRestartLosesIt(t *testing.T) {
	for name, o := range map[string]ValkeyOptions{
		"replicated": {Replicas: 1, TLS: true, Password: "secret"},
		"cluster":    {Replicas: 1, ClusterShards: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			set, ctx := Valkey(t, o), t.Context()
			old := set.Primary()
			const key = "b" // in the first shard
			if _, err := set.Do(ctx, old, "SET", key, "kept"); err != nil {
				t.Fatal(err)
			}
			if err := set.await(ctx, set.Processes[1], "keys=1", "INFO", "keyspace"); err != nil {
				t.Fatal(err)
			}
			if err := set.Failover(ctx); err != nil {
				t.Fatal(err)
			}
			if got, err := set.Text(ctx, set.Primary(), "GET", key); got != "kept" || set.Primary() == old {
				t.Fatalf("after the failover: %q, %v", got, err)
			}
			if err := set.RestartEmpty(ctx); err != nil {
				t.Fatal(err)
			}
			if got, err := set.Text(ctx, set.Primary(), "INFO", "keyspace"); err != nil || strings.Contains(got, "keys=") {
				t.Fatalf("after the restart: %q, %v", got, err)
			}
		})
	}
}
