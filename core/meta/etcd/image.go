package etcd

import "github.com/penstock-io/penstock/core/meta"

// Image returns all that the cluster must keep, as of one revision.
func (s *Store) Image() meta.Image {
	v := s.view.Load()
	image := v.snapshot.Image()
	image.NextProducerID = v.nextProducerID
	return image
}
