package deliver

import (
	"keygrant/internal/deliver/httpproxy"
	"keygrant/internal/deliver/origin"
)

// ToOrigin gives secrets to a remote server. The Delivery has only Remote.
func ToOrigin(target *origin.Target, secrets []Secret, config httpproxy.Config) (*Delivery, error) {
	byVariable := map[string]httpproxy.Secret{}
	for _, s := range secrets {
		byVariable[s.Var] = s.forProxy()
	}
	transport, err := target.Open(byVariable, config)
	if err != nil {
		return nil, err
	}
	return &Delivery{Remote: transport}, nil
}
