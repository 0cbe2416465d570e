//go:build linux && interop

package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	remoteName    = "db.shop.test"
	remoteAddress = "192.0.2.7"
)

// hasDatabaseNetwork reports whether this is the test's run in a network of its own, where remoteName leads to
// remoteAddress and nothing else can be reached. If not, it makes that run.
func hasDatabaseNetwork(t *testing.T) bool {
	const variable = "KEYGRANT_TEST_DATABASE_NETWORK"
	if os.Getenv(variable) != "" {
		return true
	}
	need(t, "unshare", "busybox", "psql", "node", "tsc")
	if exec.Command("/usr/bin/python3", "-c", "import psycopg, asyncpg, sqlalchemy, greenlet").Run() != nil {
		missing(t, "Python's clients of PostgreSQL")
	}
	if exec.Command("unshare", "-mn", "true").Run() != nil {
		t.Skip("a network namespace with a server's user in it takes root")
	}
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/hosts", []byte("127.0.0.1 localhost\n"+remoteAddress+" "+remoteName+"\n"), 0o644))
	must(t, exec.Command("go", "build", "-buildvcs=false", "-o", dir+"/pgx", "./testdata/database/pgx.go").Run())
	setUp := `busybox ip link set lo up && busybox ip addr add ` + remoteAddress + `/32 dev lo && mount --bind "$0" /etc/hosts && ` +
		// In another network, Xvfb would take a display's number that is in use, and replace its socket.
		`mkdir -pm 1777 /tmp/.X11-unix && mount -t tmpfs none /tmp/.X11-unix && exec "$@"`
	cmd := exec.Command("unshare", "-mn", "sh", "-c", setUp, dir+"/hosts", os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=4m")
	cmd.Env = append(os.Environ(), variable+"="+dir, builtVariable+"="+filepath.Dir(binary))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// forward relays each connection to one address to another.
func (w *world) forward(from, to string) {
	listener, err := net.Listen("tcp", from)
	must(w.t, err)
	w.t.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", to); err == nil {
				go pass(server, client)
				go pass(client, server)
			}
		}
	}()
}

// remoteDatabase starts a server on the usual port of remoteName, and HTTPS beside it. It returns the file that vouches for both.
func (w *world) remoteDatabase() (db *database, ca string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(w.t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: remoteName}, DNSNames: []string{remoteName}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	must(w.t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(w.t, err)
	ca = w.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	keyFile := w.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))

	db = w.database()
	db.administer(w, "create database shop_test owner app")
	db.write(w, "data/server.key", w.read(keyFile))
	db.write(w, "data/server.crt", w.read(ca))
	db.administer(w, "alter system set ssl = on", "select pg_reload_conf()")
	w.until("TLS", func() bool { return db.administer(w, "show ssl") == "on\n" })
	w.forward(remoteAddress+":5432", db.address)

	site := &http.Server{Addr: remoteAddress + ":443", Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "the site") })}
	go func() { _ = site.ListenAndServeTLS(ca, keyFile) }()
	w.t.Cleanup(func() { _ = site.Close() })
	return db, ca
}

func TestInteropABoundURLIsAsItWasWritten(t *testing.T) {
	if !hasDatabaseNetwork(t) {
		return
	}
	w := emptyDesk(t)
	db, ca := w.remoteDatabase()
	tsc, _ := exec.LookPath("tsc")
	must(t, os.Symlink(os.Getenv("KEYGRANT_TEST_DATABASE_NETWORK")+"/pgx", w.path("pgx")))
	w = w.with("KG="+binary, "NODE_PATH="+filepath.Dir(filepath.Dir(tsc)), "CLIENTS="+mustAbs(t, "testdata/database"))
	count := 0
	run := func(w *world, place, script string, flags ...string) *process {
		count++
		name := fmt.Sprint("DB", count)
		host, _, _ := strings.Cut(strings.Split(place, "/")[0], ":")
		w.set(name, "postgres://app:"+databasePassword+"@"+place, "--host", host, "--ca", ca)
		return w.allowed(append(append([]string{"exec", "DB=" + name}, flags...), "--", "sh", "-c", script)...)
	}
	const clients = `sh "$CLIENTS/clients.sh"`
	all := []string{"psql shop_test", "pg shop_test", "pgx shop_test", "psycopg shop_test", "asyncpg shop_test", "sqlalchemy shop_test"}

	for _, rest := range []string{"/shop", ":5432/shop?sslmode=require", "/shop?sslmode=verify-full"} {
		lacks(t, run(w, remoteName+rest, clients).exits(0, all...), "loopback address")
		equal(t, w.read("seen"), remoteName+rest+"\n")
	}
	run(w, remoteName+"/shop?sslmode=verify-full&sslrootcert=ca.pem", clients).exits(0, all[:5]...)
	run(w.with("PGSSLROOTCERT="+ca), remoteName+"/shop?sslmode=require", clients).exits(0, all...)
	run(w, remoteName+"/shop?sslmode=require&channel_binding=require", `psql "$DB" -Atc "select 40 + 2"; echo "${DB#*\?}"; psql "$DB&password=x"`).
		exits(2, "42", "sslmode=require&channel_binding=require", "not the one in this run's URL")

	local := strings.Replace(db.address, "127.0.0.1", "localhost", 1)
	run(w, local+"/shop", clients).exits(0, all...)
	has(t, w.read("seen"), "localhost:", "/shop\n")

	run(w, remoteName+"/shop", `site=https://`+remoteName+`; curl -s --cacert ca.pem $site
		NODE_EXTRA_CA_CERTS=ca.pem node -e "fetch('$site').then((r) => console.log('node', r.status))"
		SSL_CERT_FILE=ca.pem /usr/bin/python3 -c "import urllib.request as r; print('python', r.urlopen('$site').status)"`).
		exits(0, "the site", "node 200", "python 200")

	// A URL for the same server that is not bound still reaches the server.
	direct := w.with("DIRECT=postgres://app:" + databasePassword + "@" + remoteName + "/shop")
	run(direct, remoteName+"/shop", `psql "$DIRECT" -Atc "select 'direct'" && `+clients).exits(0, append(all, "direct")...)

	// An exec inside has a namespace of its own, where the URL must work too.
	w.set("OTHER", value)
	nested := run(w, remoteName+"/shop?sslmode=verify-full", `until [ -e answered ]; do sleep 0.1; done; "$KG" exec OTHER -- `+clients)
	w.write("answered", "")
	w.asked("OTHER").allow()
	nested.exits(0, all...)

	run(w, remoteName+"/shop?sslmode=verify-full", clients, "--unconfined").exits(0, append(all, "could take the database for a local one")...)
	w.set("LIVE", "postgres://app:"+databasePassword+"@prod.shop.test/shop", "--host", "prod.shop.test")
	w.allowed("exec", "LIVE", "--", "sh", "-c", `echo "${LIVE#*@}"`).exits(0, "prod.shop.test/shop")
	w.allowed("exec", "LIVE", "--unconfined", "--", "touch", "ran").exits(125, "could take the database for a local one")
	w.absent("ran")

	w.pipe("postgres://app:"+databasePassword+"@"+remoteName+"/shop?sslmode=verify-full", "set", "PROVEN").exits(0, "bound to "+remoteName)
}
