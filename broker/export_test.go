package broker

import "keygrant/broker/internal/gate"

// Gate lets tests look behind the broker.
func (b *Broker) Gate() *gate.Gate { return b.gate }
