"""What the tests share: a stand-in agent, and a scratch machine to run the mesh on."""
