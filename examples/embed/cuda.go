//go:build cuda

package main

import _ "github.com/flashcore-go/flashcore/cuda" // which makes a Linux binary dynamic
