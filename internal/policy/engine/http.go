package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"keygrant/internal/sys/endpoint"
)

// CheckURL returns an error unless address is a valid and secure URL for an engine.
func CheckURL(address string) error {
	u := endpoint.Parse(address)
	if u == nil {
		return errors.New("this engine needs a url, such as http://127.0.0.1:8181, with no password in it")
	}
	if !endpoint.Secure(u) {
		return errors.New("the url of an engine on another machine must begin with https://")
	}
	return nil
}

func post(ctx context.Context, address, token string, body, reply any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Request-ID", rand.Text())
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := endpoint.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		return errors.New("it answered 401: check the token that pdp.tokenFile names")
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	data, err = io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if err != nil {
		return err
	}
	if json.Unmarshal(data, reply) != nil {
		return errors.New("its answer does not have the format of its API: check the url")
	}
	return nil
}

// OPA evaluates a call through OPA's Data API. If address has no /v1/data/ path, it uses data.keygrant.decision.
func OPA(ctx context.Context, address, token string, q Query) (Result, error) {
	if !strings.Contains(address, "/v1/data/") {
		address = strings.TrimSuffix(address, "/") + "/v1/data/keygrant/decision"
	}
	type input struct {
		Query
		Name string `json:"name"`
	}
	var reply struct{ Result any }
	if err := post(ctx, address, token, map[string]any{"input": input{q, q.name()}}, &reply); err != nil {
		return Result{}, err
	}
	result, why := reply.Result, ""
	if object, ok := result.(map[string]any); ok {
		why, _ = object["reason"].(string)
		result = object["decision"]
		if result == nil {
			result = object["allow"]
		}
	}
	if allowed, ok := result.(bool); ok {
		result = string(map[bool]Verdict{true: Allow, false: Deny}[allowed])
	}
	// An undefined document is an error: it usually means a wrong path.
	if word, _ := result.(string); slices.Contains(verdicts, Verdict(word)) {
		return Result{Verdict(word), fmt.Sprintf("%.200s", why)}, nil
	}
	return Result{}, errors.New(`its result is undefined, or is not true, false, "allow", "ask", "deny" or "default"`)
}

// AuthZEN makes an access evaluation under the OpenID AuthZEN Authorization API 1.0.
func AuthZEN(ctx context.Context, address, token string, q Query) (Result, error) {
	if !strings.HasSuffix(address, "/evaluation") {
		address = strings.TrimSuffix(address, "/") + "/access/v1/evaluation"
	}
	type object = map[string]any
	var reply struct {
		Decision *bool
		Context  object
	}
	err := post(ctx, address, token, object{
		"subject":  object{"type": "agent", "id": q.Agent},
		"action":   object{"name": "call", "properties": object{"arguments": q.Arguments}},
		"resource": object{"type": "tool", "id": q.name(), "properties": object{"server": q.Server, "tool": q.Tool, "tier": q.Tier}},
	}, &reply)
	result := Result{Deny, fmt.Sprintf("%.200s", cmp.Or(reasonText(reply.Context["reason_user"]), reasonText(reply.Context["reason"])))}
	switch {
	case err != nil:
		return Result{}, err
	case reply.Decision == nil:
		return Result{}, errors.New("its answer has no decision")
	case reply.Context["ask"] == true:
		result.Verdict = Ask
	case *reply.Decision:
		result.Verdict = Allow
	}
	return result, nil
}

// reasonText returns the text of an AuthZEN reason, which is a string or a map by language or code. It prefers English.
func reasonText(reason any) string {
	byKey, _ := reason.(map[string]any)
	keys := slices.Sorted(maps.Keys(byKey))
	if len(keys) > 0 {
		reason = byKey[keys[max(0, slices.IndexFunc(keys, func(key string) bool { return strings.HasPrefix(key, "en") }))]]
	}
	words, _ := reason.(string)
	return words
}
