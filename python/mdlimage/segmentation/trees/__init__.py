"""The paper's trees: ARP, WDDP and CART."""
