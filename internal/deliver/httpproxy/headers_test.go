package httpproxy

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const (
	madeUp       = "madeUp0123456789madeUp0123456789abcd"
	gitHubToken  = "ghp_" + madeUp
	gitLabToken  = "glpat-" + madeUp
	anthropicKey = "sk-ant-api03-" + madeUp
	openAIKey    = "sk-proj-" + madeUp
	stripeKey    = "sk_test_" + madeUp
	theirToken   = "ghp_someoneElses0123456789someoneElses01"
)

// noteHeaders has the host note the headers that hold a value.
func (d *desk) noteHeaders(value string) {
	d.host.Config.Handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		for name, values := range r.Header {
			if credentials, _ := decodeBasic(values[0]); strings.Contains(credentials+strings.Join(values, ""), value) {
				d.heard = append(d.heard, name)
			}
		}
	})
}

func TestAWellKnownKeyGoesOnlyWhereItsProviderTakesACredential(t *testing.T) {
	const protocols = "Sec-Websocket-Protocol"
	for i, c := range []struct {
		value   string
		headers []string
		// gets is the header in which the host gets the value, and told is in the refusal or the note.
		gets, told string
	}{
		{gitHubToken, []string{"Authorization", "Bearer $K"}, "Authorization", ""},
		{gitHubToken, []string{"Authorization", "token $K"}, "Authorization", ""},
		{gitHubToken, []string{"Authorization", "$K"}, "Authorization", ""},
		{gitHubToken, []string{"Authorization", "Basic x-access-token:$K"}, "Authorization", ""},
		{gitHubToken, []string{"Authorization", "Basic me:$K"}, "Authorization", ""},
		{gitHubToken, []string{"Authorization", "Basic $K:x-oauth-basic"}, "Authorization", ""},
		{gitHubToken, []string{"Authorization", "Basic $K:$K"}, "Authorization", ""},
		{stripeKey, []string{"Authorization", "Basic $K:"}, "Authorization", ""},
		{stripeKey, []string{"Authorization", "Basic $K"}, "Authorization", ""},
		{stripeKey, []string{"Authorization", "Basic x-access-token:$K"}, "Authorization", ""},
		{openAIKey, []string{"Authorization", "Basic :$K"}, "Authorization", ""},
		{openAIKey, []string{protocols, "realtime, openai-insecure-api-key.$K, openai-beta.realtime-v1"}, protocols, ""},
		{gitLabToken, []string{"PRIVATE-TOKEN", "$K"}, "Private-Token", ""},
		{anthropicKey, []string{"x-api-key", "$K", "Authorization", "Bearer"}, "X-Api-Key", ""},
		{anthropicKey, []string{"x-api-key", "$K", "Authorization", "Bearer $OWN"}, "X-Api-Key", ""},
		{"another-shape-0123456789", []string{"User-Agent", "a/$K", "Authorization", "Bearer " + theirToken}, "User-Agent", ""},

		{gitHubToken, []string{"User-Agent", "$K", "Authorization", "Bearer " + theirToken}, "", "not put into the header User-Agent"},
		{gitHubToken, []string{"X-Note", "Basic a:$K"}, "", "--raw K"},
		{gitHubToken, []string{protocols, "openai-insecure-api-key.$K"}, "", "goes only into Authorization"},
		{stripeKey, []string{"Idempotency-Key", "$K", "Authorization", "Bearer $K"}, "Authorization", "header Idempotency-Key"},

		{gitHubToken, []string{"Authorization", "Bearer " + theirToken + " $K"}, "", "only a part"},
		{gitHubToken, []string{"Authorization", "Digest username=$K"}, "", "only a part"},
		{gitHubToken, []string{"Authorization", "Basic $K:" + theirToken}, "", "only a part"},
		{gitHubToken, []string{"Authorization", "Basic " + theirToken + ":$K"}, "", "only a part"},
		{gitHubToken, []string{"Authorization", "Basic a$K:$K"}, "", "only a part"},
		{stripeKey, []string{"Authorization", "Basic pk_test_someoneElses:$K"}, "", "only a part"},
		{openAIKey, []string{protocols, "realtime, $K"}, "", "only a part"},
		{openAIKey, []string{protocols, "openai-insecure-api-key.$K", "Authorization", "Bearer " + theirToken}, "", "beside another"},
		{openAIKey, []string{protocols, "openai-insecure-api-key.$K,openai-insecure-api-key." + theirToken}, "", "beside another"},
		{anthropicKey, []string{"x-api-key", "$K", "Authorization", "Bearer " + theirToken}, "", "beside another"},
		{gitLabToken, []string{"Authorization", "Bearer $K", "Private_Token", theirToken}, "", "beside another"},
		{gitLabToken, []string{"Private-Token", "$K", "Authorization", "Basic eve:secret"}, "", "beside another"},
		{gitLabToken, []string{"Private-Token", "$K", "Authorization", "Basic someone-else:pw"}, "", "beside another"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			d := newDesk(t, Secret{Name: "K", Value: c.value}, Secret{Name: "OWN", Value: "a-second-key-of-the-user"})
			d.noteHeaders(c.value)
			for at, text := range c.headers {
				if pair, ok := strings.CutPrefix(text, "Basic "); ok {
					pair = strings.ReplaceAll(pair, "$K", d.proxy.PlaceholderOf("K"))
					c.headers[at] = "Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
				}
			}
			d.send("GET /", "", c.headers...)
			told := strings.Join(d.proxy.Close(false), "\n")
			if gets := d.take(&d.heard); gets != c.gets || !strings.Contains(told, c.told) || (told == "") != (c.told == "") {
				t.Errorf("%q: the host got it in %q, and the user was told %q", c.headers, gets, told)
			}
		})
	}
}

func TestAWellKnownKeyStillGoesIntoAQueryOrBodyThatThePersonAllowed(t *testing.T) {
	d := newDesk(t, Secret{Name: "K", Value: gitLabToken, Query: true, Body: true})
	d.send("POST /a?private_token=$K", "token=$K", "Content-Type", "application/x-www-form-urlencoded")
	d.has(d.take(&d.heard), "?private_token="+gitLabToken, ":token="+gitLabToken)
}

func TestAWellKnownKeyMakesNoCredentialUnlessARuleNamesIt(t *testing.T) {
	const digitalOceanToken = "dop_v1_0123456789abcdef0123456789abcdef0123456789abcdef"
	for i, c := range []struct {
		value           string
		allow           []string
		passes, refused []string
	}{
		{
			value:  gitHubToken,
			passes: []string{"GET /user/keys", "DELETE /user/keys/1", "POST /repos/a/keys/issues", "POST /graphql", "GET /a/../b"},
			refused: []string{
				"POST /user/keys", "post /user/keys", "POST /user/keys/", "POST //user//keys", "POST /USER/Keys", "POST /user/%6beys",
				"POST /user%2Fkeys", "POST /user%252Fkeys", "POST /user%5Ckeys", "POST /user;a/keys;b",
				"POST /user/keys.json", "POST /user/keys%20",
				"POST /user/keys%3Fa/b", "POST /user/a/../keys", "POST /user/keys/.", "POST /user/%EF%BD%8Beys", "POST /user/keys%00",
				"POST /api/v3/user/keys", "POST /repos/a/b/keys", "POST /repositories/1/keys",
				"POST /orgs/a/actions/runners/registration-token",
				"GET /user/keys?_method=POST", "GET /user/keys|X-HTTP-Method-Override|post", "POST /a|X-Original-URL|/user/keys?b",
			},
		},
		{
			value:   gitLabToken,
			passes:  []string{"POST /api/v4/projects/a%2Fb/issues"},
			refused: []string{"POST /api/v4/projects/a%2Fb/triggers", "POST /api/v4/personal_access_tokens/self/rotate"},
		},
		{
			value:   digitalOceanToken,
			passes:  []string{"GET /v2/account/keys"},
			refused: []string{"GET /v2/registry/docker-credentials", "POST /v2/registry/docker-credentials"},
		},
		{
			value: gitHubToken, allow: []string{"* /*", "POST /user/*"},
			passes:  []string{"POST /user/repos"},
			refused: []string{"POST /user/keys"},
		},
		{
			value: gitHubToken, allow: []string{"* /*", "POST /user/keys", "* /repos/me/*/keys"},
			passes:  []string{"POST /user/keys", "POST /repos/me/a/keys", "POST /gists"},
			refused: []string{"POST /user/gpg_keys", "POST /repos/other/a/keys"},
		},
		{value: "another-shape-0123456789", passes: []string{"POST /user/keys"}},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			d := newDesk(t, Secret{Name: "K", Value: c.value, Allow: c.allow})
			for status, requests := range map[string][]string{"200": c.passes, "403": c.refused} {
				for _, request := range requests {
					parts := strings.Split(request, "|")
					reply := d.send(parts[0], "", append(parts[1:], "Authorization", "Bearer $K")...)
					if heard := d.take(&d.heard); !strings.HasPrefix(reply, status) || (heard != "") != (status == "200") {
						t.Errorf("%s: got %q, and the host heard %q", request, reply, heard)
					}
				}
			}
		})
	}
}
