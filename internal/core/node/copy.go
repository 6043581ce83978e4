package node

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weir/weir/api"
	"github.com/weir/weir/peer"
)

// Partitions returns the number of partitions, which are numbered from 0.
func (n *Node) Partitions() int { return n.keeper.Partitions() }

// Export returns all that the holder of a partition has. It fails where that may
// not be all of its usage.
func (n *Node) Export(ctx context.Context, partition int) ([]byte, error) {
	data, err := n.copy(ctx, partition, nil)
	n.logCopy("backup", &n.backupLogged, partition, err)
	return data, err
}

// Import has the holder of a partition merge what Export returned, in this
// cluster or another. A second time changes nothing.
func (n *Node) Import(ctx context.Context, partition int, data []byte) error {
	if len(data) == 0 {
		return fmt.Errorf("%w: partition %d is empty", api.ErrInvalid, partition)
	}
	_, err := n.copy(ctx, partition, data)
	n.logCopy("restore", &n.restoreLogged, partition, err)
	return err
}

// logCopy logs a backup or a restore, which is a call for each partition, once a
// minute and at each failure.
func (n *Node) logCopy(action string, logged *atomic.Int64, partition int, err error) {
	if now := n.keeper.Now(); err != nil || now-logged.Load() > int64(time.Minute) {
		logged.Store(now)
		n.logAction(action, &peer.Op{}, err, slog.Int("partition", partition))
	}
}

func (n *Node) copy(ctx context.Context, partition int, data []byte) ([]byte, error) {
	if partition < 0 || partition >= n.Partitions() {
		return nil, fmt.Errorf("%w: there is no partition %d", api.ErrInvalid, partition)
	}
	switch reply, status, err := n.keeper.Copy(ctx, peer.CopyRequest{Partition: partition, Block: data}); {
	case err != nil || status == peer.Done:
		return reply, err
	case status == peer.Full:
		return nil, fmt.Errorf("%w: the holder of partition %d has no room for it; raise --memory or add nodes, and try again", api.ErrUnavailable, partition)
	case status == peer.Unsupported:
		return nil, fmt.Errorf("%w: partition %d is damaged, or from a newer release", api.ErrInvalid, partition)
	}
	return nil, fmt.Errorf("%w: partition %d is out of reach, or may lack usage; try again once \"weir status\" says healthy", api.ErrUnavailable, partition)
}
