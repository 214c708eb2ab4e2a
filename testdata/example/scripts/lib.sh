greet() {
	echo "Welcome to the shop."
}
