// A GOCACHEPROG program that keeps entries in the folder that its argument names.
package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"log"
	"os"
	"path/filepath"
)

type request struct {
	ID, BodySize       int64
	Command            string
	ActionID, OutputID []byte
}

type response struct {
	ID            int64
	KnownCommands []string `json:",omitempty"`
	Miss          bool     `json:",omitempty"`
	DiskPath      string   `json:",omitempty"`
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	must(out.Encode(response{KnownCommands: []string{"get", "put", "close"}}))
	for in.More() {
		var asked request
		must(in.Decode(&asked))
		answer := response{ID: asked.ID, DiskPath: filepath.Join(os.Args[1], hex.EncodeToString(asked.ActionID))}
		switch asked.Command {
		case "get":
			_, err := os.Stat(answer.DiskPath)
			answer.Miss = err != nil
		case "put":
			var body []byte
			if asked.BodySize > 0 {
				must(in.Decode(&body))
			}
			if sum := sha256.Sum256(body); !bytes.Equal(sum[:], asked.OutputID) {
				log.Fatal("the output ID is not the hash of the body")
			}
			must(os.WriteFile(answer.DiskPath, body, 0o666))
		}
		must(out.Encode(answer))
	}
}
