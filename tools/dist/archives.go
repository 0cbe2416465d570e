package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"time"
)

// modTime is the time on every file, so that builds are reproducible.
var modTime = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A member is a file in an archive.
type member struct {
	name string
	mode int64
	data []byte
}

func tarball(members []member) []byte {
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	w := tar.NewWriter(packed)
	for _, m := range members {
		must(w.WriteHeader(&tar.Header{Name: m.name, Mode: m.mode, Size: int64(len(m.data)), ModTime: modTime}))
		_, err := w.Write(m.data)
		must(err)
	}
	must(w.Close())
	must(packed.Close())
	return out.Bytes()
}

func zipped(members []member) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: modTime}
		header.SetMode(fs.FileMode(m.mode))
		file, err := w.CreateHeader(header)
		must(err)
		_, err = file.Write(m.data)
		must(err)
	}
	must(w.Close())
	return out.Bytes()
}
