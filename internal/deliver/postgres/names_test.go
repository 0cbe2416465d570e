package postgres

import (
	"net/netip"
	"testing"
)

func TestAMappedNameComesFirstForEveryResolver(t *testing.T) {
	names := &Names{}
	at := func(address string) func(string) []netip.Addr {
		return func(string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(address)} }
	}
	own := names.add("db.test", at("192.0.2.7"))
	if names.add("db.test", nil) != own || names.add("near.test", at("127.0.0.1")) != "127.0.0.1" || names.hasPrivateAddress("near.test") {
		t.Errorf("got %v", names.addresses)
	}
	files, err := names.Files(func(path string) ([]byte, error) {
		return []byte(map[string]string{
			hostsFile:    "127.0.0.1 localhost # db.test\n2001:db8::7 DB.test\n192.0.2.7 db.test web.test",
			nsswitchFile: "passwd: files\n#hosts: dns\nhosts:\tmymachines resolve [!UNAVAIL=return] files dns\n",
		}[path]), nil
	})
	must(t, err)
	for path, want := range map[string]string{
		hostsFile: own + " db.test db.test.\n192.0.2.7 db.test db.test.\n127.0.0.1 near.test near.test.\n" +
			"127.0.0.1 localhost # db.test\n192.0.2.7 web.test\n",
		nsswitchFile: "passwd: files\n#hosts: dns\nhosts: files mymachines resolve [!UNAVAIL=return] files dns\n",
	} {
		if files[path] != want {
			t.Errorf("%s is %q", path, files[path])
		}
	}
}
