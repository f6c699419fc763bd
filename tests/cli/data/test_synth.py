from commands import capture_cli_error


def test_data_synth_rejects_directory_with_other_files(tmp_path):
    labels = "video,frame,x1,y1,x2,y2,action,person\na.mp4,1,1.5,2,30,40,walk,0\n"
    (tmp_path / "train.txt").write_text("a.mp4\n")
    (tmp_path / "boxes.csv").write_text(labels)
    assert "already holds files" in capture_cli_error("data", "synth", "--out", tmp_path)
    assert (tmp_path / "boxes.csv").read_text() == labels
