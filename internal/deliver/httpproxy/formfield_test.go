package httpproxy

import (
	"net/http"
	"strings"
	"testing"
)

func TestSlacksFormFieldMovesToTheHeader(t *testing.T) {
	s, err := newBoundSecret(Secret{Name: "K", Value: "xoxb-" + "0000-madeUp0000madeUp0000"})
	if err != nil {
		t.Fatal(err)
	}
	fill := strings.NewReplacer("KEY", s.placeholder).Replace
	for _, c := range []struct{ header, body, wantHeader, wantBody string }{
		{"Bearer KEY", "a=1&token=KEY&b=2", "Bearer KEY", "a=1&b=2"},
		{"", "token=KEY", "Bearer KEY", ""},
		{"", "token=KEY&text=KEY", "Bearer KEY", "text=KEY"},
		{"Bearer someone-elses", "token=KEY", "Bearer someone-elses", "token=KEY"},
		{"", "text=token=KEY", "", "text=token=KEY"},
	} {
		header := http.Header{"Content-Type": {"application/x-www-form-urlencoded; charset=utf-8"}, "Authorization": {fill(c.header)}}
		body := s.moveFormField(header, fill(c.body))
		if body != fill(c.wantBody) || header.Get("Authorization") != fill(c.wantHeader) {
			t.Errorf("%+v: got %q, %q", c, header.Get("Authorization"), body)
		}
	}
}

func TestARejectionGivesTheCureForTheKeyThatItQuotes(t *testing.T) {
	all, err := newBoundSecrets([]Secret{
		{Name: "A", Address: "my shop:.env/A", Value: "made-up-value-a", Hosts: []string{"a.example"}},
		{Name: "B", Address: "shared:B", Value: "made-up-value-b", Hosts: []string{"b.example"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for output, want := range map[string]string{
		"Invalid API Key provided: ****" + all[0].placeholder[len(all[0].placeholder)-4:]: "`keygrant set 'my shop:.env/A' --keep --unbind`",
		"401 Unauthorized for url: https://b.example/v1":                                  "`keygrant set shared:B --keep --unbind`",
	} {
		r := &reporter{secrets: all}
		r.watch([]byte(output))
		if got := r.explainRejection(); !strings.Contains(got, want) || strings.Count(got, "keygrant set") != 1 {
			t.Errorf("%s: got %q", output, got)
		}
	}
}
