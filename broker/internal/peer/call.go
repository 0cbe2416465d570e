package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/sys/control"
	"keygrant/secrets"
)

// CallAll sends a message to every process. It returns the replies, and an error for the processes that did not reply.
func (n *Node) CallAll(ctx context.Context, message control.Message) ([]control.Reply, error) {
	conns, err := control.DialAll(n.Home)
	replies, errs := make([]control.Reply, len(conns)), make([]error, len(conns))
	var calls sync.WaitGroup
	for i, conn := range conns {
		calls.Go(func() {
			defer conn.Close()
			replies[i], errs[i] = conn.Call(ctx, message)
		})
	}
	calls.Wait()
	return replies, errors.Join(append(errs, err)...)
}

// A Peer is another process that is known to be keygrant, run by this user.
type Peer struct {
	*control.Conn
	// HasKey is set if it holds the home's key, and so needs no key or value from here.
	HasKey bool
}

// Connect connects to the process pid, and verifies that it is keygrant.
func (n *Node) Connect(ctx context.Context, c *secrets.Catalog, pid int) (Peer, error) {
	peers, err := n.ConnectAll(ctx, c, func(other int) bool { return other == pid })
	if len(peers) == 0 {
		return Peer{}, cmp.Or(err, fmt.Errorf("process %d has ended", pid))
	}
	return peers[0], nil
}

// ConnectAll connects to the wanted processes that are keygrant. The error says why one was left out.
func (n *Node) ConnectAll(ctx context.Context, c *secrets.Catalog, wanted func(pid int) bool) (peers []Peer, refused error) {
	conns, refused := control.DialAll(n.Home)
	for _, conn := range conns {
		if !wanted(conn.PID) {
			conn.Close()
			continue
		}
		reply, err := conn.Call(ctx, control.Message{Hello: n.greeting(c)})
		theirs := cmp.Or(reply.Hello, &control.Greeting{})
		if err == nil {
			err = verifyPeer(c, conn, theirs.IdentityProof)
		}
		if err != nil {
			conn.Close()
			refused = err
			continue
		}
		peers = append(peers, Peer{Conn: conn, HasKey: theirs.HasKey})
	}
	return peers, refused
}

func (n *Node) greeting(c *secrets.Catalog) *control.Greeting {
	hasKey := n.Keeper.HasKey(c) // loading the key also creates the identity proof
	return &control.Greeting{HasKey: hasKey, IdentityProof: n.Keeper.IdentityProof()}
}

// verifyPeer returns an error unless the other end of conn is keygrant.
func verifyPeer(c *secrets.Catalog, conn *control.Conn, proof []byte) error {
	err := conn.CheckProgram()
	if errors.Is(err, fs.ErrPermission) && keeper.VerifyIdentity(c, conn.PID, proof) {
		return nil
	}
	return err
}

// Shield tells a peer to shield its memory. Call it before sending a value or the key.
func (n *Node) Shield(ctx context.Context, c *secrets.Catalog, p Peer) error {
	proof, err := n.Keeper.SignIdentity(c, p.PID)
	if err == nil {
		_, err = p.Call(ctx, control.Message{IdentityProof: proof})
	}
	return err
}

// Others returns the other processes that answer, the oldest first, and an error for those that do not.
func (n *Node) Others(ctx context.Context) ([]control.Process, error) {
	processes := []control.Process{}
	replies, err := n.CallAll(ctx, control.Message{Status: true})
	for _, reply := range replies {
		if p := reply.Process; p != nil && p.PID != os.Getpid() {
			processes = append(processes, *p)
		}
	}
	slices.SortFunc(processes, func(a, b control.Process) int { return a.Started.Compare(b.Started) })
	return processes, err
}
