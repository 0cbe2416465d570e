package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"keygrant/broker"
	"keygrant/broker/admin"
	"keygrant/internal/approval"
	"keygrant/internal/approval/terminal"
	"keygrant/internal/project/layers"
)

// askForMissing asks the person at the terminal for what a request lacks. If they decline, Exec reports the error.
func (a *app) askForMissing(ctx context.Context, request *broker.ExecRequest) error {
	for supplied := true; supplied; {
		err := a.broker.Check(*request, request.Caller)
		if missing, ok := errors.AsType[*broker.MissingError](err); ok {
			supplied, err = a.askForValues(ctx, missing)
		} else if unsure, ok := errors.AsType[*layers.AmbiguousError](err); ok {
			supplied, err = pickLayers(ctx, unsure, &request.Choice)
		} else if errors.Is(err, broker.ErrNoSecrets) {
			request.Names, err = a.pickSecrets(ctx)
			supplied = len(request.Names) > 0
		} else {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) askForValues(ctx context.Context, missing *broker.MissingError) (bool, error) {
	them := "them"
	if len(missing.Addresses) == 1 {
		them = "it"
	}
	note("%v; you can store %s now, or press Ctrl-C", missing, them)
	for _, address := range missing.Addresses {
		secret, err := a.admin.Locate(ctx, address, admin.Where{})
		if err != nil {
			return false, err
		}
		secret.Value, err = a.promptValue(ctx, address)
		if errors.Is(err, terminal.ErrDismissed) || err == nil && len(secret.Value) == 0 {
			return false, nil
		}
		if err == nil {
			err = a.offerBinding(ctx, &secret)
		}
		if err == nil {
			err = a.store(ctx, secret)
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

func pickLayers(ctx context.Context, unsure *layers.AmbiguousError, choice *layers.Choice) (bool, error) {
	var flags []string
	for _, each := range unsure.Choices {
		flags = append(flags, each.Flags())
	}
	answer, err := askChoice(ctx, approval.Sentence(unsure), flags, "Number or environment (Enter stops): ")
	for i, each := range unsure.Choices {
		if answer == strconv.Itoa(i+1) || answer != "" && answer == each.Env {
			choice.Env, choice.Files = cmp.Or(each.Env, choice.Env), each.Files
			return true, nil
		}
	}
	return false, err
}

func (a *app) pickSecrets(ctx context.Context) ([]string, error) {
	list, _, err := a.admin.List(".", false)
	if err != nil || len(list) == 0 {
		return nil, err
	}
	var choices []string
	for _, secret := range list {
		choices = append(choices, strings.TrimSpace(secret.Label()+"  "+secret.Description))
	}
	answer, err := askChoice(ctx, "Which secrets does the command need?", choices, "Numbers or names (Enter stops): ")
	names := splitAnswer(answer)
	for i, word := range names {
		if n, err := strconv.Atoi(word); err == nil && n >= 1 && n <= len(list) {
			names[i] = list[n-1].Address
		} else if err == nil {
			return nil, fmt.Errorf("%d is not in the list", n)
		}
	}
	return names, err
}
