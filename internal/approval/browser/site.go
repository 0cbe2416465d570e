package browser

import (
	"crypto/rand"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// remembered is how many requests keep their page.
const remembered = 1000

// loopback starts with the first request and lasts as long as the process, so
// that a page which is used late can still say what happened.
var loopback site

type site struct {
	mu     sync.Mutex
	host   string
	visits map[string]*visit
	// paths holds the keys of visits, oldest first.
	paths []string
}

// add returns the link to a new page.
func (s *site) add(v *visit) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.host == "" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		s.host, s.visits = listener.Addr().String(), map[string]*visit{}
		server := &http.Server{Handler: s, ReadTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
		go func() { _ = server.Serve(listener) }()
	}
	path := "/" + rand.Text()
	s.visits[path], s.paths = v, append(s.paths, path)
	if len(s.paths) > remembered {
		delete(s.visits, s.paths[0])
		s.paths = s.paths[1:]
	}
	return "http://" + s.host + path, nil
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	s.mu.Lock()
	host, v := s.host, s.visits[r.URL.Path]
	s.mu.Unlock()
	switch {
	case r.Host == host && v == nil:
		writeState(w, http.StatusNotFound, "plain", "Unknown link",
			"It is damaged, or its request is long over. “keygrant audit” shows how each request ended.")
	case r.Host == host && r.Method == http.MethodGet:
		v.show(w, r)
	case r.Host == host && r.Header.Get("Origin") == "http://"+host && matches(v.form, r.PostFormValue("form")):
		if late := v.answer(r.PostForm, time.Now()); late {
			r.URL.RawQuery = lateQuery
		}
		http.Redirect(w, r, r.URL.RequestURI(), http.StatusSeeOther) //nolint:gosec // the path is a key of visits
	default:
		writeState(w, http.StatusForbidden, "bad", "Refused", "This did not come from keygrant's own page.")
	}
}
