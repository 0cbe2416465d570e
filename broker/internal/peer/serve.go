// Package peer handles the messages between the keygrant processes of one home: status, revocation, `approve` and `unlock`.
package peer

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"keygrant/broker/internal/ask"
	"keygrant/broker/internal/grant"
	"keygrant/broker/internal/keeper"
	"keygrant/internal/sys/control"
	"keygrant/internal/sys/proc"
	"keygrant/secrets"
)

// ParentName names the program that started this one.
var ParentName = sync.OnceValue(func() string { return cmp.Or(proc.Name(os.Getppid()), "an unknown program") })

// A Node sends and receives this process's messages.
type Node struct {
	Home, Role string
	Server     bool
	Started    time.Time
	Store      *secrets.Store
	Keeper     *keeper.Keeper
	Grants     *grant.Table
	Asker      *ask.Asker
	// Warn shows the person a warning. It may be nil.
	Warn func(string)

	mu     sync.Mutex
	stop   func()
	warned bool
	// replying is read-locked until a revocation or an answer has been replied to, because either can end this process.
	replying sync.RWMutex
}

// Listen lets other processes reach this one, until Close. If it fails, the process still works, and it still finds
// revocations in the file.
func (n *Node) Listen() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stop != nil {
		return
	}
	var err error
	n.stop, err = control.Listen(n.Home, n.serve)
	if err != nil && !n.warned && n.Warn != nil {
		n.warned = true
		n.Warn("`keygrant status`, `approve` and `unlock` will not find this process, as it cannot listen: " + err.Error())
	}
}

// Close stops listening.
func (n *Node) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stop != nil {
		n.stop()
	}
	n.replying.Lock()
	defer n.replying.Unlock()
}

func (n *Node) serve(conn *control.Conn) {
	// unverified is nil once the other end is known to be keygrant.
	unverified := conn.CheckProgram()
	for {
		var message control.Message
		if conn.Receive(context.Background(), &message) != nil {
			return
		}
		if message.Revoke != nil {
			n.handleRevocation(conn, *message.Revoke)
			continue
		}
		var reply control.Reply
		c, err := n.Store.Catalog()
		switch {
		case message.Status:
			reply.Process, err = n.process(c), nil
		case err != nil:
		case message.Hello != nil:
			reply.Hello = n.greeting(c)
			unverified = verifyPeer(c, conn, message.Hello.IdentityProof)
		case unverified != nil:
			err = unverified
		case message.IdentityProof != nil:
			err = n.Keeper.SetIdentityProof(c, message.IdentityProof)
		case message.Describe != "":
			reply.Offer, err = n.Asker.Describe(message.Describe)
		case message.Answer != nil:
			n.handleAnswer(conn, *message.Answer)
			continue
		case message.Key != "" && n.Server:
			err = n.Keeper.TakeKey(c, message.Key)
		case message.Key != "":
			err = errors.New("only a server can be unlocked")
		default:
			err = errors.New("the message contains no known request")
		}
		if err != nil {
			reply.Error = err.Error()
		}
		if conn.Send(reply) != nil {
			return
		}
	}
}

func (n *Node) handleRevocation(conn *control.Conn, r control.Revocation) {
	n.replying.RLock()
	defer n.replying.RUnlock()
	if r.All {
		n.Keeper.Drop()
	}
	_ = conn.Send(control.Reply{Revoked: n.Grants.Revoke(r)}) // the revocation applies even if the sender has gone
}

func (n *Node) handleAnswer(conn *control.Conn, answer control.Answer) {
	n.replying.RLock()
	defer n.replying.RUnlock()
	ending, err := n.Asker.Submit(answer, conn.PID)
	reply := control.Reply{Ending: ending}
	if err != nil {
		reply.Error = err.Error()
	}
	_ = conn.Send(reply) // the answer counts even if the sender has gone
}

// process describes this process. c is nil if the store cannot be read.
func (n *Node) process(c *secrets.Catalog) *control.Process {
	dir, _ := os.Getwd()
	return &control.Process{
		PID: os.Getpid(), Role: n.Role, Server: n.Server, Parent: ParentName(), Dir: dir, Started: n.Started,
		Unlocked: c != nil && c.HasPassphrase() && n.Keeper.HasKey(c), Grants: n.Grants.List(), Waiting: n.Asker.Waiting(),
		Running: n.Grants.Running(),
	}
}
