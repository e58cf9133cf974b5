// A main package to edit, above all of MinIO.
package main

import (
	"os"

	"github.com/minio/minio/cmd"
)

func main() {
	cmd.Main(os.Args)
}
