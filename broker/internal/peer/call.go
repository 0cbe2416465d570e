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
	"time"

	"keygrant/broker/internal/keeper"
	"keygrant/internal/sys/control"
	"keygrant/internal/sys/proc"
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

// stopTimeout is how long to wait for stopped commands to end. They are killed long before that.
const stopTimeout = 15 * time.Second

// A Result is what a revocation did in every process.
type Result struct {
	// Voided is the number of grants that it ended, and Passes the number of passes.
	Voided, Passes int
	// Stopped are the commands that it stopped. Holding are the matching commands that still run.
	Stopped, Holding []control.Running
	// Unreached says which processes did not answer. They will find the revocation in the file.
	Unreached error
}

// Revoke sends a revocation to every process, and waits for the commands that it stops.
func (n *Node) Revoke(ctx context.Context, r control.Revocation) (result Result, err error) {
	// Use both the file and the sockets. Either is enough, so a full disk or a stuck process cannot prevent a revocation.
	fileErr := n.Grants.WriteRevocation(ctx, r)
	replies, callErr := n.CallAll(ctx, control.Message{Revoke: &r})
	if r.Stop {
		// Write this after the calls. Otherwise a command could end before its process reports it.
		fileErr = errors.Join(fileErr, n.Grants.WriteStop(context.WithoutCancel(ctx), r))
	}
	result.Unreached = callErr
	for _, reply := range replies {
		result.Voided += reply.Voided
		result.Passes += reply.Passes
		for _, command := range reply.Commands {
			if command.Stopping && n.awaitEnd(ctx, command) {
				result.Stopped = append(result.Stopped, command)
			} else {
				result.Holding = append(result.Holding, command)
			}
		}
	}
	if fileErr != nil && callErr != nil {
		return result, fmt.Errorf("some grants may not be revoked: %w", errors.Join(fileErr, callErr))
	}
	return result, nil
}

// awaitEnd reports whether a command that is being stopped ends in time.
func (n *Node) awaitEnd(ctx context.Context, command control.Running) bool {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for n.mayRun(ctx, command) {
		if !proc.Sleep(ctx, 20*time.Millisecond) {
			return false
		}
	}
	return true
}

func (n *Node) mayRun(ctx context.Context, command control.Running) (runs bool) {
	conns, err := control.DialAll(n.Home)
	runs = err != nil
	for _, conn := range conns {
		if conn.PID == command.Process {
			reply, err := conn.Call(ctx, control.Message{Status: true})
			isCommand := func(r control.Running) bool { return r.ID == command.ID }
			if err != nil || reply.Process != nil && slices.ContainsFunc(reply.Process.Running, isCommand) {
				runs = true
			}
		}
		conn.Close()
	}
	return runs
}
