package etcd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/record"
)

// ensureFounded returns once the prefix holds a cluster. While another broker is writing its image, this one waits.
func (s *Store) ensureFounded(ctx context.Context, client *clientv3.Client) error {
	reads := []clientv3.Op{clientv3.OpGet(s.keys.of(clusterKey)), clientv3.OpGet(s.keys.of(foundingKey))}
	for progress, progressAt := int64(0), time.Now(); ; {
		response, err := call(ctx, client, clientv3.OpTxn(nil, reads, nil))
		if err != nil {
			return err
		}
		cluster, founding := response.Txn().Responses[0].GetResponseRange().Kvs, response.Txn().Responses[1]
		if len(cluster) > 0 {
			_, err := decodeCluster(cluster[0].Value) // before any key that a newer format may have changed
			return err
		}
		if revision := modRevision(founding); revision != progress {
			progress, progressAt = revision, time.Now()
		}
		if progress != 0 && time.Since(progressAt) < s.sessionTimeout {
			pause(ctx, retryPause)
			continue
		}
		image, err := s.firstImage()
		if err != nil {
			return noImageError{err}
		}
		if progress != 0 {
			if err := mayResume(founding.GetResponseRange().Kvs[0].Value, image); err != nil {
				return err
			}
		}
		if err := s.found(ctx, client, image, progress); err != nil {
			return err
		}
	}
}

// mayResume keeps a new, empty cluster from taking the place of one whose founder crashed.
func mayResume(value []byte, image meta.Image) error {
	var founding foundingRecord
	if err := json.Unmarshal(value, &founding); err != nil {
		return fmt.Errorf("%w: the key %q: %w", ErrCorrupt, foundingKey, err)
	}
	if founding.ClusterID != image.ClusterID {
		return fmt.Errorf("%w: start node %d of cluster %s again, or delete the prefix's keys", ErrHalfFounded, founding.NodeID, founding.ClusterID)
	}
	return nil
}

// found writes the image and, with its last part, the cluster key. Each step needs the founding key as the one before
// left it, so of two founders one gives up; that is no error.
func (s *Store) found(ctx context.Context, client *clientv3.Client, image meta.Image, progress int64) error {
	steps := split(s.keys.imageOps(image))
	if progress != 0 {
		steps = slices.Insert(steps, 0, []clientv3.Op{
			clientv3.OpDelete(s.keys.of(topicKeys), clientv3.WithPrefix()), clientv3.OpDelete(s.keys.of(entryKeys), clientv3.WithPrefix()),
		})
	}
	founding := s.keys.of(foundingKey)
	for i, step := range steps {
		if i < len(steps)-1 {
			step = append(step, clientv3.OpPut(founding, string(record.JSON(foundingRecord{image.ClusterID, s.nodeID}))))
		} else {
			cluster := record.JSON(clusterRecord{formatVersion, image.ClusterID, rand.Text()})
			step = append(step, clientv3.OpDelete(founding),
				clientv3.OpPut(s.keys.of(headKey), ""), clientv3.OpPut(s.keys.of(clusterKey), string(cluster)))
		}
		guards := []clientv3.Cmp{unchanged(s.keys.of(clusterKey), 0), unchanged(founding, progress)}
		response, err := call(ctx, client, clientv3.OpTxn(guards, step, nil))
		if err != nil || !response.Txn().Succeeded {
			return err
		}
		progress = response.Txn().Header.Revision
	}
	s.logger.Info("cluster founded in etcd", "cluster_id", image.ClusterID, "topics", len(image.Topics))
	return nil
}
