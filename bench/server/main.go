// Serves JSON over TLS on loopback, and sends itself one request.
package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"
)

type order struct {
	Item   string    `json:"item"`
	Prices []float64 `json:"prices"`
	Total  float64   `json:"total,omitempty"`
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func total(w http.ResponseWriter, r *http.Request) {
	o := order{Item: r.PathValue("item")}
	if err := json.NewDecoder(r.Body).Decode(&o); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for _, price := range o.Prices {
		o.Total += price
	}
	must(w.Write(must(json.Marshal(o))))
}

func selfSigned() tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

func main() {
	certificate := selfSigned()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := &http.Server{TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	http.HandleFunc("POST /orders/{item}", total)
	go func() { log.Fatal(server.ServeTLS(listener, "", "")) }()

	roots := x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	url := fmt.Sprintf("https://%s/orders/tea", listener.Addr())
	response := must(client.Post(url, "application/json", strings.NewReader(`{"prices": [1.5, 2.25]}`)))
	var answer order
	err := json.NewDecoder(response.Body).Decode(&answer)
	fmt.Printf("%s %s %+v\n", response.Proto, response.Status, must(answer, err))
}
