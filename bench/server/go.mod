module bench/server

go 1.26
