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

// maxPages is how many requests' pages are kept.
const maxPages = 1000

// loopback starts with the first request and runs until the process exits, so that a page that is used late can still
// say what happened.
var loopback server

type server struct {
	mu    sync.Mutex
	host  string
	pages map[string]*requestPage
	// paths holds the keys of pages, oldest first.
	paths []string
}

// add returns the link to a new page.
func (s *server) add(rp *requestPage) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.host == "" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		s.host, s.pages = listener.Addr().String(), map[string]*requestPage{}
		httpServer := &http.Server{Handler: s, ReadTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
		go func() { _ = httpServer.Serve(listener) }()
	}
	path := "/" + rand.Text()
	s.pages[path], s.paths = rp, append(s.paths, path)
	if len(s.paths) > maxPages {
		delete(s.pages, s.paths[0])
		s.paths = s.paths[1:]
	}
	return "http://" + s.host + path, nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	s.mu.Lock()
	host, rp := s.host, s.pages[r.URL.Path]
	s.mu.Unlock()
	switch {
	case r.Host == host && rp == nil:
		writeState(w, http.StatusNotFound, "plain", "Unknown link",
			"The link is damaged, or its request ended long ago. “keygrant audit” shows how each request ended.")
	case r.Host == host && r.Method == http.MethodGet:
		rp.show(w, r)
	case r.Host == host && r.Header.Get("Origin") == "http://"+host && secretsEqual(rp.csrfToken, r.PostFormValue("form")):
		if late := rp.answer(r.PostForm, time.Now()); late {
			r.URL.RawQuery = lateQuery
		}
		http.Redirect(w, r, r.URL.RequestURI(), http.StatusSeeOther) //nolint:gosec // the path is a key of pages
	default:
		writeState(w, http.StatusForbidden, "bad", "Refused", "This did not come from keygrant's own page.")
	}
}
