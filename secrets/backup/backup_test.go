package backup

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
)

const passphrase = "made-up passphrase"

func open(data []byte, phrase string) ([]SavedSecret, error) {
	sealed, err := Prepare(data, []string{os.DevNull})
	if err != nil {
		return nil, err
	}
	content, err := sealed.Open(phrase)
	return content.Secrets, err
}

// Each release's sample must open in every later one.
func TestTheSampleOfVersion1Opens(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/v1.age")
	if err != nil {
		t.Fatal(err)
	}
	secrets, err := open(data, passphrase)
	if err != nil || len(secrets) != 3 || secrets[2].Name != "K" || string(secrets[2].Value) != "sk_made_up_4f9c2b7e81d05a36" {
		t.Errorf("got %v, %v", secrets, err)
	}
}

func TestTheSampleOfVersion2Opens(t *testing.T) {
	data, _ := os.ReadFile("testdata/v2.age")
	sealed, err := Prepare(data, nil)
	if err != nil {
		t.Fatal(err)
	}
	c, err := sealed.Open(passphrase)
	if err != nil || len(c.Secrets) != 4 || !c.ForClone || string(c.Files[".env"]) != "#A_KEY=keygrant://.env/A_KEY\n" {
		t.Fatalf("got %+v, %v", c, err)
	}
	if s := c.Secrets[3]; c.Projects[s.Project].Name != "shop" || s.File != ".env.staging" || !s.Unlisted || string(s.Value) != "made-up-own" {
		t.Errorf("got %+v", s)
	}
}

func TestEveryByteComesBackHoweverTheAccentIsTyped(t *testing.T) {
	t.Parallel()
	want := []SavedSecret{{
		Name: "F", Description: "Grüße", Updated: time.Unix(1e9, 0).UTC(),
		Restrictions: []byte(`{"file":true}`), Value: []byte("\x00\xff\r\n"),
	}}
	data, err := Encrypt(Content{Secrets: want}, "caf\u00e9 words", nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := open(data, "cafe\u0301 words"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

// encrypted is what `age -p` makes of text, with little work.
func encrypted(t *testing.T, text string) []byte {
	recipient, _ := age.NewScryptRecipient(passphrase)
	recipient.SetWorkFactor(2)
	var data bytes.Buffer
	w, err := age.Encrypt(&data, recipient)
	if err != nil {
		t.Fatal(err)
	}
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return data.Bytes()
}

const oneSecret = `{"keygrantBackup":1,"secrets":[{"name":"K","value":"aw=="}]}`

func TestWhatCannotBeRestoredSaysWhy(t *testing.T) {
	good := encrypted(t, oneSecret)
	for _, c := range []struct {
		data         []byte
		phrase, want string
	}{
		{good, "another", "not its passphrase"},
		{good, "", "not its passphrase"},
		{encrypted(t, `{"keygrantBackup":3}`), passphrase, "newer keygrant"},
		{encrypted(t, "somebody's diary"), passphrase, "damaged"},
		{bytes.ReplaceAll(good, []byte("\n"), []byte("\r\n")), passphrase, "changed in transfer"},
		{bytes.Replace(good, []byte(" 2\n"), []byte(" 30\n"), 1), passphrase, "damaged"}, // it would take a terabyte
	} {
		if _, err := open(c.data, c.phrase); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestNoDamageGivesPartOfABackup(t *testing.T) {
	good := encrypted(t, oneSecret)
	if got, err := open(good, passphrase); err != nil || len(got) != 1 {
		t.Fatalf("got %v, %v", got, err)
	}
	for at := range good {
		flipped := bytes.Clone(good)
		flipped[at] ^= 1
		for _, data := range [][]byte{good[:at], flipped} {
			if got, err := open(data, passphrase); err == nil || got != nil {
				t.Errorf("damage at byte %d gives %v, %v", at, got, err)
			}
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add([]byte("age-encryption.org/v1\n-> scrypt AAAAAAAAAAAAAAAAAAAAAA 1\nAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n--- AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if secrets, err := open(data, passphrase); err == nil {
			t.Errorf("%q opens as %v", data, secrets)
		}
	})
}
